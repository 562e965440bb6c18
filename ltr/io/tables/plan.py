"""Decide what each column of a table is for: a role, a feature of some kind, or nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ltr.columns.cells import Cells, Column
from ltr.columns.kind import kind_named
from ltr.config import DataConfig
from ltr.config.data import CLICK_ROLES
from ltr.data.table import MAX_FEATURES, NUMERIC, name_key
from ltr.errors import InputError, Question, some
from ltr.io.request import Request
from ltr.io.tables.names import USUAL_NAMES, Header, id_or_index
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
    is_open: bool = False  # Whether a column that turns up later would be a feature too.


def plan_columns(header: Header, samples: Mapping[str, Column], config: DataConfig, request: Request) -> Plan:
    """`samples` holds some rows of each column."""
    roles = Roles(header, samples, config, request)
    plan = Plan(header, roles.columns, roles.questions)
    if not request.schema:
        _choose_features(plan, samples, config, request)
    elif request.inherits:  # Further columns are read too, since only the whole of one shows if it is of use.
        ignored = [name for name in map(header.find, [*config.ignore, *request.schema.columns]) if name]
        _choose_features(plan, samples, config.model_copy(update={"ignore": ignored}), request)
    plan.columns = {**(request.schema.columns if request.schema else {}), **plan.columns}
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
    barred = {name for role, name in plan.roles.items() if role not in ("doc", "split_group", "split_time")}
    barred.update(filter(None, (header.find(config.column(role)) for role in ("label", *CLICK_ROLES))))
    if clash := barred.intersection([*listed, *declared]):
        cause = f"{some(clash)} has a role, and so cannot be a feature"
        raise InputError(f"{header.file}: {cause}. Drop it from the list.")

    kinds = {name: kind_named(name) for name in reversed(KINDS)}
    for name in dict.fromkeys([*(listed or header.names), *declared]):
        is_named = name in listed or name in declared
        if name in ignored or (name in (*plan.roles.values(), *barred) and not is_named):
            continue
        sample = Cells(name, samples[name])
        is_category = name in request.categories and name not in declared
        kind = declared.get(name) or next((each for each in kinds if kinds[each].recognises(sample)), None)
        reason = _excluded_by_name(name, plan.roles, request.by_name)
        if is_category and (is_named or reason in (None, "ids")):
            plan.columns[name] = "categorical"
        elif is_named:
            plan.columns[name] = kind or ("categorical" if sample.type == "free text" else NUMERIC)
        elif reason or not kind:
            plan.left_out[name] = reason or sample.type
        else:
            plan.columns[name], plan.inferred[name] = kind, sample.type


def _excluded_by_name(name: str, roles: Mapping[str, str], by_name: bool) -> str | None:
    if not by_name:
        return "row numbers" if name.lower().startswith("unnamed: ") else None
    key, (clear, vague, clicks) = name_key(name), USUAL_NAMES["label"]
    if key in USUAL_NAMES["position"][0]:
        return "a shown position; see data.position"
    if key == "propensity":
        return "see data.propensity"
    if key in clear | clicks or (key in vague and "label" not in roles):
        return "named like a label"
    return id_or_index(name)
