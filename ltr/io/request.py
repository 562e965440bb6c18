"""What a command needs from its input, besides the lists."""

from collections.abc import Sequence
from dataclasses import dataclass

from ltr.data.table import Schema
from ltr.distributed import SINGLE_PROCESS, ProcessGroup


@dataclass(frozen=True)
class Request:
    schema: Schema | None = None  # The features to read. None infers them, and `Schema()` reads none.
    labels: bool = True
    training: bool = False  # Also the columns that only training and its splits use.
    clicks: bool = False  # Also positions and propensities, if the input has them.
    numbers: Sequence[str] = ()  # Further columns for `Table.extras`.
    texts: Sequence[str] = ()
    leaks: bool = False  # Whether to refuse features that give the label away.
    inherits: bool = False  # Whether `schema` is `train.init`'s, so that a new column would go unlearned.
    by_name: bool = True  # Whether a column's name may give it a role, or leave it out.
    categories: Sequence[str] = ()  # The columns that a data frame types as categories.
    group: ProcessGroup = SINGLE_PROCESS  # The processes among which the features are sharded.

    @property
    def is_rereading(self) -> bool:
        """Whether a run has already trained on this data, so that it is too late for questions."""
        return self.training and bool(self.schema) and not self.inherits
