"""Turn the pieces of one table file into the columns that a plan asks for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ltr.columns.cells import Cells, Column, is_blank
from ltr.columns.kind import kind_named
from ltr.config import DataConfig
from ltr.data.dataset import offsets_of
from ltr.data.table import Schema
from ltr.errors import InputError, ParseError, some
from ltr.io.numbers import Predicate
from ltr.io.request import Request
from ltr.io.tables.formats import TableFile
from ltr.io.tables.names import OUTCOME, Header
from ltr.io.tables.plan import Plan

# For each role that holds numbers: which values are allowed, and how to say so.
_RULES: dict[str | None, tuple[Predicate, str]] = {
    "label": (lambda values: np.abs(values) < np.finfo(np.float32).max, "a finite label"),
    "weight": (lambda values: np.isfinite(values) & (values >= 0), "a weight of 0 or more"),
    "position": (lambda values: np.isfinite(values) & (values == np.abs(values).round()), "a position"),
    "keep": (lambda values: (values > 0) & (values <= 1), "a probability above 0"),
    "propensity": (lambda values: (values > 0) & np.isfinite(values), "a propensity above 0"),
    "split_time": (np.isfinite, "a time"),
    None: (lambda values: ~np.isnan(values), "a number"),
}


class SchemaRetry(Exception):
    """Later rows show columns that the first did not, so the file must be planned again."""

    def __init__(self, samples: dict[str, Column]) -> None:
        self.samples = samples


@dataclass(frozen=True)
class Piece:
    parsed_rows: int  # Empty rows included.
    share: float  # Of the file.
    features: dict[str, Any]  # By kind: a matrix, or a list of dictionary-encoded columns.
    not_finite: int
    roles: dict[str, Any]  # Numbers, or Arrow arrays of ids.
    extras: dict[str, Any]


class Converter:
    def __init__(self, file: TableFile, sample: pa.Table, plan: Plan, config: DataConfig, request: Request):
        self.file, self.plan, self.config, self.request = file, plan, config, request
        names_by_kind = Schema(plan.columns).by_kind()
        self.kinds = {kind: (kind_named(kind), names) for kind, names in names_by_kind.items()}
        self.needed = dict.fromkeys(plan.columns, "is a feature")
        self.needed |= dict.fromkeys((*request.numbers, *request.texts), "was asked for")
        self.needed |= {name: f"is the {role} column" for role, name in plan.roles.items()}
        self.seen: set[str] = set()

        header = Header(file.names, file.path)
        if file.fixed_columns and (new := self._unplanned(header)):
            remedy = "Give all files the same columns, or list the features in data.features."
            raise InputError(f"{file.path}: it has {some(new)}, which {plan.header.file} lacks. {remedy}")
        # Each needed column as this file spells it.
        find = header.need if file.fixed_columns else lambda name, why: header.find(name)
        self.own = {name: find(name, why) for name, why in self.needed.items()}
        self.names = list(dict.fromkeys(filter(None, self.own.values())))

        numbers = [name for kind, names in self.kinds.values() if kind.holds_numbers for name in names]
        numbers += [
            *request.numbers,
            *(name for role, name in plan.roles.items() if role in _RULES or role.startswith(OUTCOME)),
        ]
        numbers = [own for name in numbers if (own := self.own[name])]
        self.decimal = config.decimal
        if self.decimal == "auto" and any(Cells(name, sample[name]).has_decimal_commas() for name in numbers):
            self.decimal = "comma"
        text_roles = (
            "query",
            "query_text",
            "doc",
            "split_group",
            "split_time",
            "label" if config.grades else "",
        )
        texts = {self.own.get(name) for name in (*request.texts, *map(plan.roles.get, text_roles)) if name}
        self.numeric = set() if self.decimal == "comma" else set(numbers) - texts

    def _unplanned(self, header: Header) -> list[str]:
        return [name for name in header.names if not self.plan.header.find(name)] if self.plan.is_open else []

    def check_all_seen(self) -> None:
        for name in [] if self.file.fixed_columns else self.needed.keys() - self.seen:
            Header(self.file.names, self.file.path).need(name, self.needed[name])

    def convert(self, raw: tuple[Any, float]) -> Piece:
        """Threads call this, each with a raw piece and the share of the file that it is."""
        table = self.file.parse(raw[0], self.names, self.numeric)
        columns = self._columns(table)
        if (filled := self._filled_rows(columns)) is not None:
            columns = {name: column.take(filled) for name, column in columns.items()}
        cells = {
            name: Cells(name, column, self.decimal, self.plan.widths.get(name))
            for name, column in columns.items()
        }
        try:
            features = self._features(cells, len(table if filled is None else filled))
            roles = {role: self._role(role, cells[name]) for role, name in self.plan.roles.items()}
            extras = {name: self._role(None, cells[name]) for name in self.request.numbers}
            extras |= {name: cells[name].encoded() for name in self.request.texts}
        except ParseError as error:
            error.row = error.row if filled is None else int(filled[error.row])
            raise
        matrices = (each for each in features.values() if isinstance(each, np.ndarray))
        not_finite = sum(each.size - int(np.count_nonzero(np.isfinite(each))) for each in matrices)
        return Piece(len(table), raw[1], features, not_finite, roles, extras)

    def _columns(self, table: pa.Table) -> dict[str, Column]:
        if self.file.fixed_columns:
            return {name: table[own] for name, own in self.own.items()}
        header = Header(table.column_names, self.file.path)
        if new := self._unplanned(header):
            raise SchemaRetry({name: table[name] for name in new})
        own = {name: header.find(name) for name in self.needed}
        self.seen.update(name for name in own if own[name])
        return {name: table[own[name]] if own[name] else pa.nulls(len(table), pa.float64()) for name in own}

    def _filled_rows(self, columns: dict[str, Column]) -> np.ndarray | None:
        """The rows that are not empty, or None if that is all of them."""
        name = self.plan.roles["query"]
        query = Cells(name, columns[name]).ids()
        if (pa.types.is_integer(query.type) and not query.null_count) or not (no_id := is_blank(query)).any():
            return None
        filled = ~np.logical_and.reduce([is_blank(column) for column in columns.values()])
        if (wrong := no_id & filled).any():
            raise ParseError(int(wrong.argmax()), f"the query id in column {name!r} is empty. Fill it in.")
        return np.flatnonzero(filled)

    def _features(self, cells: dict[str, Cells], rows: int) -> dict[str, Any]:
        features: dict[str, Any] = {}
        for key, (kind, names) in self.kinds.items():
            starts = offsets_of(np.array([self.plan.widths.get(name, 1) for name in names], np.int64))
            parsed: Any = np.empty((starts[-1], rows), kind.dtype) if kind.dtype else [None] * len(names)
            for name, start, end in zip(names, starts, starts[1:], strict=False):
                try:
                    with np.errstate(over="ignore"):
                        values = kind.parse(cells[name])
                        parsed[slice(start, end) if kind.dtype else start] = (
                            values.T if kind.dtype else values
                        )
                except ParseError:
                    seemed = self.plan.inferred.get(name)
                    was_misjudged = seemed == "empty" or (seemed == "numbers" and cells[name].are_codes())
                    if was_misjudged and not kind.recognises(cells[name]):
                        raise SchemaRetry({name: cells[name].column}) from None
                    raise
            features[key] = parsed.T if kind.dtype else parsed
        return features

    def _role(self, role: str | None, cells: Cells) -> Any:
        if is_outcome := bool(role and role.startswith(OUTCOME)):
            role = "label"
        if role not in _RULES:
            return cells.ids() if role == "doc" else cells.encoded()
        grades = self.config.grades if role == "label" else None
        values = (cells.times() if role == "split_time" else cells.numbers(grades)).astype(np.float64)
        if is_outcome:  # Logs leave the revenue empty where nothing was bought.
            values[np.isnan(values)] = 0
        allowed, what = _RULES[role]
        if (wrong := ~allowed(values)).any():
            row = int(wrong.argmax())
            cell = "an empty cell" if np.isnan(values[row]) else f"{values[row]:g}"
            remedy = "Fix or delete the row."
            if role == "label" and np.isnan(values).mean() > 0.5:
                remedy = f"If empty means 0, make it an outcome, as in data.label: {{{cells.name}: 1}}."
            raise ParseError(row, f"{cell} in column {cells.name!r} is not {what}. {remedy}")
        return values
