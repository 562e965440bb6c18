"""What a command needs from its input, besides the lists."""

from collections.abc import Sequence
from dataclasses import dataclass

from ltr.data.table import Schema


@dataclass(frozen=True)
class Request:
    schema: Schema | None = None  # The features to read. None infers them, and `Schema()` reads none.
    labels: bool = True
    training: bool = False  # Also the columns that only training and its splits use.
    clicks: bool = False  # Also positions and propensities, if the input has them.
    numbers: Sequence[str] = ()  # Further columns for `Table.extras`.
    texts: Sequence[str] = ()
