"""The `data` section."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import pydantic
from pydantic import Field, NonNegativeInt

from ltr.config.base import Auto, File, Fraction, OneOrMore, Paths, Section, with_auto_as
from ltr.errors import InputError
from ltr.feedback import Clicks, Grades, Preferences
from ltr.registry import KINDS

Names = Annotated[list[str], OneOrMore]
# Settings that name a column which is never needed for scoring.
CLICK_ROLES = ("position", "propensity")
TRAINING_ROLES = ("weight", *CLICK_ROLES, "split_group", "split_time")


def _numbered(words: object) -> object:
    return {str(word): grade for grade, word in enumerate(words)} if isinstance(words, list) else words or {}


class DataConfig(Section):
    """Paths are relative to the config file. Each kind of column is also a key, which declares columns."""

    model_config = pydantic.ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Names] = Field(init=False)

    train: Paths = []
    """The training file, or a list of them."""
    valid: Paths = []
    """Picks the best epoch. If absent, it is held out from `train`."""
    test: Paths = []
    """Measured once, at the end."""
    valid_fraction: Fraction = 0.2
    """The share of queries held out when there is no `valid`. With 0 the last epoch is kept."""
    split_seed: NonNegativeInt = 0
    """Decides which queries are held out."""
    split_group: str | None = "auto"
    """A column whose lists stay on one side of every split. `auto` joins those that ask the same thing."""
    split_time: str | None = None
    """A column of times or numbers. The latest lists are held out."""
    shared_ids: Literal["auto", "merge", "separate"] = "auto"
    """Whether a query id in several named files is one list or several. `auto` asks."""
    allow_overlap: bool = False
    """Validate and test on lists that training also has, as in a check that a model can overfit."""
    query: str | None = None
    """The column of query ids. Found by its usual names if absent."""
    label: str | Annotated[dict[str, float], Field(min_length=1)] | None = None
    """The column of labels, found by its usual names if absent. Or outcome columns, each with its weight."""
    gain: Literal["auto", "exponential", "linear"] = "auto"
    """Of a label y: `2^y - 1`, or y itself. `auto` is linear for outcomes and for labels past 31."""
    doc: str | None = None
    """The column of document ids. Found by its usual names if absent."""
    weight: str | None = None
    """The column of query weights, for training. If absent, one named like `query_weight`."""
    position: str | None = "auto"
    """The column of shown positions, whose bias is corrected. `auto` finds a click log's. `null` is none."""
    propensity: str | None = None
    """The column of each row's examination propensity. Clicks are weighted by its inverse."""
    min_propensity: float = Field(default=0.05, gt=0, le=1)
    """Propensities, given or learned, are raised to this before they are inverted."""
    preferences: File | None = None
    """A table of query, winner, loser and an optional count, to learn from instead of labels."""
    label_file: File | None = None
    """Labels that replace the training data's, one a row, such as another model's scores."""
    features: Names = []
    """The feature columns. By default all that have no role, and the document id if it recurs."""
    categorical: Names = []
    """Columns of categories or ids, even if they hold numbers or seldom recur."""
    query_text: str | None = "auto"
    """The column of text that the other text is matched with. `null` is none."""
    text: Names = []
    """Columns of prose. Like the next three, they are also found unasked."""
    tags: Names = []
    """Columns with a set of values in each cell."""
    vectors: Names = []
    """Columns with a list of numbers of one length in each cell."""
    times: Names = []
    """Columns of timestamps, dates or epoch numbers."""
    ignore: Names = []
    """Columns to leave out."""
    allow_leaks: Names = []
    """Features to train on although they give the label away."""
    grades: Annotated[dict[str, float], pydantic.BeforeValidator(_numbered)] = {}
    """The number for each word label, or the words from worst to best."""
    lower_is_better: bool | Auto = "auto"
    """Labels are ranks or costs. Each becomes its list's largest minus itself. `auto` asks about ranks."""
    encoding: str = "utf-8"
    """Of text tables, such as `cp1252` or `utf-16`."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark, for a table where `1,234` could be read either way."""

    @pydantic.model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.column("split_group") and self.split_time:
            raise ValueError("split_group and split_time are both set. Keep one.")
        if self.preferences and (self.label_file or self.column("position") or self.propensity):
            raise ValueError("preferences replace labels, so take no label_file, position or propensity.")
        if self.outcomes and (self.label_file or self.grades or self.lower_is_better is True):
            raise ValueError("weighted outcomes take no label_file, grades or lower_is_better.")
        if self.outcomes and self.gain == "exponential":
            raise ValueError("the gain of weighted outcomes is their sum. Remove `gain: exponential`.")
        return self

    @property
    def outcomes(self) -> dict[str, float]:
        return self.label if isinstance(self.label, dict) else {}

    @classmethod
    def _takes(cls, key: str) -> bool:
        return key in cls.model_fields or key in KINDS

    @property
    def declared(self) -> dict[str, str]:
        """The kind of each column that is declared to have one."""
        return {name: kind for kind in KINDS for name in getattr(self, kind, ())}

    @property
    def feedback(self) -> type[Grades]:
        if self.preferences:
            return Preferences
        return Clicks if self.column("position") or self.propensity else Grades

    def column(self, role: str) -> str | None:
        """The column that is named for a role, if one is."""
        return None if (name := getattr(self, role)) == "auto" or isinstance(name, dict) else name

    def resolved(self, roles: Mapping[str, str]) -> Self:
        """With `auto` as training data settled it, whose columns had these `roles`."""
        return with_auto_as(self, {"position": roles.get("position"), "lower_is_better": False})

    def check_files(self) -> None:
        if not self.train:
            raise InputError("There is no training data. Pass --data FILE, or set data.train in the config.")
        for path in filter(None, (*self.train, *self.valid, *self.test, self.preferences, self.label_file)):
            if not path.exists():
                raise InputError(f"{path}: there is no such file. Paths in a config start at its folder.")
