"""Find the column of each role, and ask where a name could mislead."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from ltr.columns.cells import Cells, Column
from ltr.config import DataConfig
from ltr.config.data import CLICK_ROLES, TRAINING_ROLES
from ltr.data.table import name_key
from ltr.errors import ParseError, Question, ask, setting, some
from ltr.io.request import Request
from ltr.io.tables.names import KEEP_COLUMN, OUTCOME, OUTCOMES, USUAL_NAMES, Header, id_or_index

_LIST_ID = r"(search|srch|query|request|session|impression|serp|slate|list|ranking)(id|uuid|guid|key)$"
_CLICKS = r"click|book|purchas|conver"
_JUDGMENTS = r"^rel|grade|judg"


class Roles:
    """`columns` has each role's column. Where that is a guess, `questions` asks about it."""

    def __init__(self, header: Header, samples: Mapping[str, Column], config: DataConfig, request: Request):
        self._header, self._samples, self._request = header, samples, request
        self.questions: list[Question] = []
        wanted = ["query", "doc", "label"] if request.labels else ["query", "doc"]
        self._outcomes = config.outcomes if request.labels else {}
        wanted = wanted[:2] if self._outcomes else wanted
        if request.training:
            wanted += TRAINING_ROLES
        elif request.clicks:
            wanted += [role for role in CLICK_ROLES if header.find(config.column(role))]
        named = {role: name for role in wanted if (name := config.column(role))}
        self.columns = {role: header.need(name, f"data.{role} names") for role, name in named.items()}
        self.columns |= {OUTCOME + name: header.need(name, "data.label names") for name in self._outcomes}
        self._remembered = request.schema.roles if request.schema else {}
        features = request.schema.columns if request.schema else [*config.features, *config.declared]
        self._features = set(map(name_key, features))
        taken = self._features.union(map(name_key, [*self.columns.values(), *config.ignore]))
        self._free = [name for name in header.names if name_key(name) not in taken and request.by_name]

        for role in (role for role in wanted if role not in named and role != "position"):
            remembered = header.find(self._remembered.get(role))
            if name := remembered or self._by_usual_name(role):
                self.columns[role] = name
            elif role in ("query", "label"):
                what = "labels" if role == "label" else "query ids"
                cause = f"this needs {what}, and no column has a usual name for them"
                answer = {setting(role, "NAME"): f"with one of {some(header.names, 12)}"}
                self.questions.append(Question(cause, answer, role))
        if request.training and config.position == "auto" and not (config.propensity or config.label_file):
            self._find_position()
        if any(role in wanted and role not in self.columns for role in ("query", "label")):
            ask(header.file, self.questions)
        if keep := header.find(KEEP_COLUMN):
            self.columns["keep"] = keep

    def _named(self, keys: set[str]) -> list[str]:
        return [name for name in self._free if name_key(name) in keys]

    def _by_usual_name(self, role: str) -> str | None:
        for tier, keys in enumerate(USUAL_NAMES.get(role, ())):
            if found := self._named(keys):
                found = list(dict.fromkeys([*self._rivals(role, tier, found[0]), *found]))
                answers = {setting(role, name): "" for name in found}
                if len(found) > 1:
                    cause = f"{some(found)} could each be the {role} column"
                    self.questions.append(Question(cause, answers, role))
                elif role == "query" and tier > 1 and role in self._remembered:
                    cause = f"the model's query column is missing, and {found[0]!r} may not mark the lists"
                    self.questions.append(Question(cause, answers, role))
                return found[0]
        if role == "doc" and self._request.by_name:  # An id that is also a feature still names its row.
            keys = self._features & (USUAL_NAMES[role][0] | USUAL_NAMES[role][1])
            return next((name for name in self._header.names if name_key(name) in keys), None)
        return None

    def _rivals(self, role: str, tier: int, found: str) -> list[str]:
        """The other columns that could fill a role whose usual name is a vague one."""
        if role == "label" and tier == 1:
            return self._named(USUAL_NAMES[role][2] | OUTCOMES)
        if role != "query" or not tier:
            return []
        rivals = [name for name in self._free if re.search(_LIST_ID, name_key(name))]
        if tier > 1:
            docs = self._named(set().union(*USUAL_NAMES["doc"]))
            ids = [name for name in self._free if id_or_index(name) == "ids" and name not in docs]
            rivals += [name for name in ids if self._forms_other_lists(name, found)]
        return rivals

    def _forms_other_lists(self, name: str, found: str) -> bool:
        """Whether the rows of each value stand together, and not just where those of `found` do."""
        with suppress(ParseError):
            own, other = (Cells(each, self._samples[each]).encoded().indices for each in (name, found))
            runs = np.count_nonzero(steps := np.diff(own.to_numpy())) + 1
            return bool(1 < runs <= len(own) / 2 and (steps >= 0).all() and not own.equals(other))
        return False

    def _find_position(self) -> None:
        label = self.columns.get("label")
        if outcomes := [self.columns[OUTCOME + name] for name in self._outcomes]:
            label = max(outcomes, key=lambda name: bool(re.search(_CLICKS, name_key(name))))
        if not label or re.search(_JUDGMENTS, name_key(label)):
            return
        is_click = re.search(_CLICKS, name_key(label))
        if not (is_click or outcomes or np.isin(self._numbers(label), (0, 1)).all()):
            return
        usual, doubtful = ([*filter(self._counts, self._named(keys))] for keys in USUAL_NAMES["position"])
        # Had train.init's run corrected for position, that setting would have carried over.
        if is_click and len(usual) == 1 and not self._request.inherits:
            self.columns["position"] = usual[0]
        elif found := usual or doubtful:
            answers = {setting("position", name): "to correct for it" for name in found}
            answers[setting("position", "null")] = "if users did not see the rows in that order"
            cause = f"{some(found)} could be the position at which each row was shown, which biases clicks"
            self.questions.append(Question(cause, answers))

    def _counts(self, name: str) -> bool:
        values = self._numbers(name)
        values = values[~np.isnan(values)]
        return bool(len(values) and (values == values.round()).all())

    def _numbers(self, name: str) -> np.ndarray:
        with suppress(ParseError):
            return Cells(name, self._samples[name]).numbers().astype(np.float64)
        return np.array([np.nan])
