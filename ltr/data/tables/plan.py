"""Decide what each column of a table is for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ltr.config import DataConfig
from ltr.config.sections import TRAINING_ROLES
from ltr.data.dataset import MAX_FEATURES, Wanted
from ltr.data.tables.cells import as_text, kind_of
from ltr.data.tables.names import KEEP_COLUMN, USUAL_NAMES, kind_by_name, name_key, names_free_text
from ltr.errors import InputError, some, suggestion

_CLICK_ROLES = ("position", "propensity")
_FREE_TEXT_LENGTH = 40


class Header:
    """Finds columns by name, whatever their case and spacing."""

    def __init__(self, names: Iterable[str], place: object) -> None:
        self.names, self.place = list(names), place
        if len(self.names) > MAX_FEATURES + 100:
            raise InputError(
                f"{place}: {len(self.names):,} columns are over the limit of {MAX_FEATURES:,}. Drop some."
            )
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            if name in self._by_key[name_key(name)]:
                raise InputError(f"{place}: two columns are called {name!r}. Rename one.")
            self._by_key[name_key(name)].append(name)

    def find(self, name: str) -> str | None:
        found = self._by_key.get(name_key(name), [])
        if len(found) > 1 and name not in found:
            raise InputError(f"{self.place}: {name!r} could mean any of {some(found)}. Use the exact name.")
        return name if name in found else next(iter(found), None)

    def need(self, name: str, why: str) -> str:
        if found := self.find(name):
            return found
        raise InputError(
            f"{self.place}: there is no column {name!r}, which {why}. {suggestion(name, self.names)}"
        )


@dataclass
class Plan:
    roles: dict[str, str] = field(default_factory=dict)
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    undeclared: set[str] = field(default_factory=set)  # Text that is kept only if it has few values.
    unseen: set[str] = field(default_factory=set)  # Empty in the first rows, and taken for numbers.
    left_out: dict[str, str] = field(default_factory=dict)


def plan_columns(
    sample: pa.Table, header: Header, config: DataConfig, wanted: Wanted, kinds: Mapping[str, str]
) -> Plan:
    """`kinds` are what later rows showed of columns that the sample does not."""
    plan = Plan(_roles(header, config, wanted))
    if schema := wanted.schema:
        plan.numeric, plan.categorical = list(schema.features), list(schema.categorical)
    elif wanted.features:
        _choose_features(plan, sample, header, config, kinds)
    return plan


def _roles(header: Header, config: DataConfig, wanted: Wanted) -> dict[str, str]:
    names = ["query", "doc", *["label"] * wanted.labels, *TRAINING_ROLES * wanted.training]
    names += [role for role in _CLICK_ROLES * wanted.clicks if header.find(getattr(config, role) or "")]
    roles = {
        role: header.need(name, f"data.{role} names") for role in names if (name := getattr(config, role))
    }
    schema = wanted.schema
    features = [*schema.features, *schema.categorical] if schema else [*config.features, *config.categorical]
    spoken_for = set(map(name_key, [*roles.values(), *config.ignore, *features]))
    for role in names:
        if role in roles or role == "position":  # Position is corrected for only when it is named.
            continue
        remembered = schema and role in schema.roles and header.find(schema.roles[role])
        if name := remembered or _by_usual_name(role, header, spoken_for):
            roles[role] = name
        elif role in ("query", "label"):
            what = "labels" if role == "label" else "query ids"
            raise InputError(
                f"{header.place}: this needs {what}, and no column has a usual name for them. "
                f"Name one with --set data.{role}=NAME. The columns are {some(header.names, 12)}."
            )
    if keep := header.find(KEEP_COLUMN):
        roles["keep"] = keep
    return roles


def _by_usual_name(role: str, header: Header, spoken_for: set[str]) -> str | None:
    for tier in USUAL_NAMES.get(role, ()):
        found = [name for name in header.names if name_key(name) in tier - spoken_for]
        if len(found) > 1:
            raise InputError(
                f"{header.place}: {some(found)} could each be the {role} column. "
                f"Say which with --set data.{role}=NAME."
            )
        if found:
            return found[0]
    return None


def _choose_features(
    plan: Plan, sample: pa.Table, header: Header, config: DataConfig, kinds: Mapping[str, str]
) -> None:
    listed, declared, ignored = (
        [header.need(name, f"data.{key} names") for name in getattr(config, key)]
        for key in ("features", "categorical", "ignore")
    )
    # An id or a split's column may also be declared as a feature. What tells of the label may not.
    barred = {name for role, name in plan.roles.items() if role not in ("doc", "split_group", "split_time")}
    barred.update(
        filter(None, (header.find(getattr(config, role) or "") for role in ("label", *_CLICK_ROLES)))
    )
    if clash := barred.intersection([*listed, *declared]):
        raise InputError(
            f"{header.place}: {some(clash)} has a role, and so cannot be a feature. Drop it from the list."
        )

    for name in dict.fromkeys([*(listed or header.names), *declared]):
        named = name in listed or name in declared
        if name in ignored or (name in (*plan.roles.values(), *barred) and not named):
            continue
        kind = kinds.get(name) or kind_of(sample[name])
        reason = None if named else _reason_to_leave_out(name, kind, sample, plan.roles)
        if reason:
            plan.left_out[name] = reason
        elif name in declared or kind == "text":
            plan.categorical.append(name)
            plan.undeclared |= set() if named else {name}
        else:
            plan.numeric.append(name)
            plan.unseen |= {name} if kind == "empty" else set()


def _reason_to_leave_out(name: str, kind: str, sample: pa.Table, roles: Mapping[str, str]) -> str | None:
    key = name_key(name)
    if key in USUAL_NAMES["position"][0]:
        return "a shown position; see data.position"
    if key == "propensity":
        return "see data.propensity"
    if any(key in tier for tier in USUAL_NAMES["label"][:: 2 if "label" in roles else 1]):
        return "named like a label"
    if kind in ("dates", "nested values"):
        return kind
    if kind == "text" and name in sample.column_names:
        lengths = pc.utf8_length(as_text(sample[name]))
        if (
            names_free_text(name)
            or key in USUAL_NAMES["query"][1]
            or (pc.mean(lengths).as_py() or 0) > _FREE_TEXT_LENGTH
        ):
            return "free text"
    return "ids" if key in USUAL_NAMES["query"][0] | USUAL_NAMES["doc"][0] else kind_by_name(name)
