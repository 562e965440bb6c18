"""HTML in which all text is escaped unless it is already markup."""

import re
from collections.abc import Iterable, Sequence
from html import escape


class Markup(str):
    __slots__ = ()


def joined(parts: Iterable[object]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else _escaped(part) for part in parts))


def _escaped(text: object) -> str:
    """Control characters, which could reorder the page's text, are shown by their codes."""
    return escape("".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text)))


def tag(name: str, *children: object, kind: str = "", style: str = "") -> Markup:
    given = {"class": kind, "style": style}
    attributes = "".join(f' {key}="{escape(value)}"' for key, value in given.items() if value)
    return Markup(f"<{name}{attributes}>{joined(children)}</{name}>")


def with_code(text: str) -> Markup:
    """Our own text, in which backticks mark code."""
    return joined(
        tag("code", piece) if place % 2 else piece for place, piece in enumerate(re.split("`", text))
    )


def table(header: Sequence[object], rows: Iterable[Sequence[object]], kind: str = "") -> Markup:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, kind=kind), kind="scroll")


def figure(title: str, note: str, svg: str) -> Markup:
    return tag("figure", tag("figcaption", tag("b", title), tag("span", note)), Markup(svg))


def section(title: str, note: str, *content: object) -> Markup:
    return tag("section", tag("h2", title), tag("p", note, kind="note") if note else "", *content)
