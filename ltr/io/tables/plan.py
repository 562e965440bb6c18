"""Decide what each column of a table is for: a role, a feature of some kind, or nothing."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from ltr.columns.cells import Cells, Column
from ltr.columns.kind import kind_named
from ltr.config import DataConfig
from ltr.config.data import CLICK_ROLES
from ltr.data.table import MAX_FEATURES, NUMERIC, is_id_name, name_key
from ltr.errors import InputError, ParseError, Question, some
from ltr.io.request import Request
from ltr.io.tables.names import OUTCOME, USUAL_NAMES, Header, id_or_index
from ltr.io.tables.query_text import find_query_text, matches_query
from ltr.io.tables.roles import Roles
from ltr.registry import KINDS


@dataclass
class Plan:
    header: Header
    roles: dict[str, str]  # The column of each role.
    questions: list[Question]
    columns: dict[str, str] = field(default_factory=dict)  # The kind of each feature.
    inferred: dict[str, str] = field(default_factory=dict)  # The cell type of each that nobody named.
    left_out: dict[str, str] = field(default_factory=dict)  # The reason for each.
    widths: dict[str, int] = field(default_factory=dict)  # The length of each column of vectors.
    is_open: bool = False  # Whether a column that turns up later would be a feature too.


def plan_columns(header: Header, samples: Mapping[str, Column], config: DataConfig, request: Request) -> Plan:
    """`samples` holds some rows of each column."""
    roles = Roles(header, samples, config, request)
    plan = Plan(header, roles.columns, roles.questions)
    if request.training and (
        query_text := find_query_text(header, samples, plan.roles["query"], config, request)
    ):
        plan.roles["query_text"] = query_text
    if not request.schema:
        _choose_features(plan, samples, config, request)
    elif request.inherits:  # Further columns are read too, since only the whole of one shows if it is of use.
        known = [*config.ignore, *request.schema.columns, *(request.schema.left_out or ())]
        ignored = [name for name in map(header.find, known) if name]
        _choose_features(plan, samples, config.model_copy(update={"ignore": ignored}), request)
    plan.columns = {**(request.schema.columns if request.schema else {}), **plan.columns}
    plan.widths = {**(request.schema.widths if request.schema else {}), **plan.widths}
    if (count := len(plan.columns)) > MAX_FEATURES:
        cause = f"{count:,} features are over the limit of {MAX_FEATURES:,}"
        raise InputError(f"{header.file}: {cause}. Drop some, or list the rest in data.features.")
    return plan


def _choose_features(plan: Plan, samples: Mapping[str, Column], config: DataConfig, request: Request) -> None:
    header, plan.is_open = plan.header, not config.features
    listed = [header.need(name, "data.features names") for name in config.features]
    ignored = [header.need(name, "data.ignore names") for name in config.ignore]
    declared = {header.need(name, f"data.{kind} names"): kind for name, kind in config.declared.items()}
    # An id or a split's column may also be declared as a feature. What tells of the label may not.
    query_text, doc = plan.roles.get("query_text"), plan.roles.get("doc")
    barred = {name for role, name in plan.roles.items() if role not in ("doc", "split_group", "split_time")}
    barred -= {query_text}
    listed += [query_text] if listed and query_text and config.column("query_text") else []
    unasked = {name for role, name in plan.roles.items() if role not in ("doc", "query_text")} - {query_text}
    barred.update(filter(None, (header.find(config.column(role)) for role in ("label", *CLICK_ROLES))))
    barred.update(filter(None, map(header.find, config.outcomes)))
    if clash := barred.intersection([*listed, *declared]):
        cause = f"{some(clash)} has a role, and so cannot be a feature"
        raise InputError(f"{header.file}: {cause}. Drop it from the list.")

    kinds = {name: kind_named(name) for name in reversed(KINDS)}
    for name in dict.fromkeys([*(listed or header.names), *declared]):
        is_named = name in listed or name in declared
        if name in ignored or (name in (*unasked, *barred) and not is_named):
            continue
        sample = Cells(name, samples[name])
        kind = declared.get(name) or next((each for each in kinds if kinds[each].recognises(sample)), None)
        reason = _excluded_by_name(name, plan.roles, request.by_name)
        if name in declared:
            pass
        elif name == query_text or (
            kind == "categorical" and query_text and matches_query(sample, samples[query_text])
        ):
            kind = "text"
        elif kind not in ("text", "tags") and (name in request.categories or (name == doc and kind)):
            kind = "categorical"
        elif is_id_name(name) and kind and (is_named or sample.type != "lists"):
            kind = NUMERIC if is_named and sample.type == "numbers" else "categorical"
        # An earlier model that does not say what it left out is taken to have seen all but plain columns.
        if (
            request.schema
            and request.schema.left_out is None
            and (kind not in (NUMERIC, "categorical") or name == doc or is_id_name(name))
        ):
            reason = "not in train.init's model"
        if not is_named and (reason or not kind):
            plan.left_out[name] = reason or (
                "dates not in ISO form" if sample.type == "dates" else sample.type
            )
            continue
        plan.columns[name] = kind or NUMERIC
        if not (is_named or name in request.categories):
            plan.inferred[name] = sample.type
        if kind == "vectors":
            with suppress(ParseError):  # Reading will name the row.
                plan.widths[name] = sample.vector_length()
            plan.widths.setdefault(name, 1)


def _excluded_by_name(name: str, roles: Mapping[str, str], by_name: bool) -> str | None:
    if not by_name:
        return "row numbers" if name.lower().startswith("unnamed: ") else None
    key, (clear, vague, clicks) = name_key(name), USUAL_NAMES["label"]
    if key in USUAL_NAMES["position"][0]:
        return "a shown position; see data.position"
    if key == "propensity":
        return "see data.propensity"
    if key in clear | clicks or (
        key in vague and not any(role == "label" or role.startswith(OUTCOME) for role in roles)
    ):
        return "named like a label"
    return "row numbers" if id_or_index(name) == "row numbers" else None
