"""Decide what each column of a table is for: a role, a feature of some kind, or nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ltr.columns.cells import Cells, Column
from ltr.columns.kind import kind_named
from ltr.config import DataConfig
from ltr.config.data import CLICK_ROLES, TRAINING_ROLES
from ltr.data.table import NUMERIC, name_key
from ltr.errors import InputError, some
from ltr.io.request import Request
from ltr.io.tables.names import KEEP_COLUMN, USUAL_NAMES, Header, id_or_index
from ltr.registry import KINDS


@dataclass
class Plan:
    header: Header
    roles: dict[str, str]  # The column of each role.
    columns: dict[str, str] = field(default_factory=dict)  # The kind of each feature.
    inferred: dict[str, str] = field(default_factory=dict)  # The cell type of each that nobody named.
    left_out: dict[str, str] = field(default_factory=dict)  # The reason for each.
    is_open: bool = False  # Whether a column that turns up later would be a feature too.


def plan_columns(header: Header, samples: Mapping[str, Column], config: DataConfig, request: Request) -> Plan:
    """`samples` holds some rows of each column."""
    plan = Plan(header, _roles(header, config, request))
    if request.schema:
        plan.columns = dict(request.schema.columns)
    else:
        _choose_features(plan, samples, config)
    return plan


def _roles(header: Header, config: DataConfig, request: Request) -> dict[str, str]:
    wanted = ["query", "doc", "label"] if request.labels else ["query", "doc"]
    if request.training:
        wanted += TRAINING_ROLES
    elif request.clicks:
        wanted += [role for role in CLICK_ROLES if header.find(getattr(config, role))]
    named = {role: getattr(config, role) for role in wanted}
    roles = {role: header.need(name, f"data.{role} names") for role, name in named.items() if name}
    features = request.schema.columns if request.schema else [*config.features, *config.declared]
    taken = set(map(name_key, [*roles.values(), *config.ignore, *features]))
    for role in wanted:
        if role in roles or role == "position":  # Position is corrected for only when it is named.
            continue
        remembered = request.schema and header.find(request.schema.roles.get(role))
        if name := remembered or _by_usual_name(role, header, taken):
            roles[role] = name
        elif role in ("query", "label"):
            what = "labels" if role == "label" else "query ids"
            cause = f"this needs {what}, and no column has a usual name for them"
            remedy = f"Name one with --set data.{role}=NAME. The columns are {some(header.names, 12)}."
            raise InputError(f"{header.file}: {cause}. {remedy}")
    if keep := header.find(KEEP_COLUMN):
        roles["keep"] = keep
    return roles


def _by_usual_name(role: str, header: Header, taken: set[str]) -> str | None:
    for tier in USUAL_NAMES.get(role, ()):
        found = [name for name in header.names if name_key(name) in tier - taken]
        if len(found) > 1:
            remedy = f"Say which with --set data.{role}=NAME."
            raise InputError(f"{header.file}: {some(found)} could each be the {role} column. {remedy}")
        if found:
            return found[0]
    return None


def _choose_features(plan: Plan, samples: Mapping[str, Column], config: DataConfig) -> None:
    header, plan.is_open = plan.header, not config.features
    listed = [header.need(name, "data.features names") for name in config.features]
    ignored = [header.need(name, "data.ignore names") for name in config.ignore]
    declared = {header.need(name, f"data.{kind} names"): kind for name, kind in config.declared.items()}
    # An id or a split's column may also be declared as a feature. What tells of the label may not.
    barred = {name for role, name in plan.roles.items() if role not in ("doc", "split_group", "split_time")}
    barred.update(filter(None, (header.find(getattr(config, role)) for role in ("label", *CLICK_ROLES))))
    if clash := barred.intersection([*listed, *declared]):
        cause = f"{some(clash)} has a role, and so cannot be a feature"
        raise InputError(f"{header.file}: {cause}. Drop it from the list.")

    kinds = {name: kind_named(name) for name in reversed(KINDS)}
    for name in dict.fromkeys([*(listed or header.names), *declared]):
        is_named = name in listed or name in declared
        if name in ignored or (name in (*plan.roles.values(), *barred) and not is_named):
            continue
        sample = Cells(name, samples[name])
        kind = declared.get(name) or next((each for each in kinds if kinds[each].recognises(sample)), None)
        if is_named:
            plan.columns[name] = kind or ("categorical" if sample.type == "free text" else NUMERIC)
        elif (reason := _excluded_by_name(name, plan.roles)) or not kind:
            plan.left_out[name] = reason or sample.type
        else:
            plan.columns[name], plan.inferred[name] = kind, sample.type


def _excluded_by_name(name: str, roles: Mapping[str, str]) -> str | None:
    key, (clear, vague, clicks) = name_key(name), USUAL_NAMES["label"]
    if key in USUAL_NAMES["position"][0]:
        return "a shown position; see data.position"
    if key == "propensity":
        return "see data.propensity"
    if key in clear | clicks or (key in vague and "label" not in roles):
        return "named like a label"
    return id_or_index(name)
