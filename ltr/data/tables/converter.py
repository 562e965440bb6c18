"""Turn the pieces of one table file into the columns that a plan asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ltr.config import DataConfig
from ltr.data.dataset import Wanted
from ltr.data.streaming import PieceFault
from ltr.data.tables import cells
from ltr.data.tables.formats import TableFile
from ltr.data.tables.plan import Header, Plan
from ltr.errors import InputError, some

# For each numeric role: which values are allowed, and how to say so.
_Rule = tuple[Callable[[np.ndarray], np.ndarray], str]
_RULES: dict[str, _Rule] = {
    "label": (lambda values: np.abs(values) < np.finfo(np.float32).max, "a finite label"),
    "weight": (lambda values: np.isfinite(values) & (values >= 0), "a weight of 0 or more"),
    "position": (
        lambda values: np.isfinite(values) & (values >= 0) & (values == values.round()),
        "a position",
    ),
    "keep": (lambda values: (values > 0) & (values <= 1), "a probability above 0"),
    "propensity": (lambda values: (values > 0) & np.isfinite(values), "a propensity above 0"),
    "split_time": (np.isfinite, "a time"),
}
_ANY_NUMBER: _Rule = (lambda values: ~np.isnan(values), "a number")


class MoreToKnow(Exception):
    """Later rows show a column that the first did not."""

    def __init__(self, kinds: dict[str, str]) -> None:
        self.kinds = kinds


@dataclass(frozen=True)
class Block:
    parsed_rows: int  # Empty rows included.
    features: np.ndarray
    not_finite: int
    numbers: dict[str, np.ndarray]
    texts: dict[str, pa.Array]
    categories: list[pa.Array]
    docs: pa.Array | None


class Converter:
    def __init__(
        self,
        file: TableFile,
        sample: pa.Table,
        plan: Plan,
        planned: Header,
        config: DataConfig,
        wanted: Wanted,
    ) -> None:
        self.file, self.plan, self.planned, self.config = file, plan, planned, config
        self.choosing = wanted.features is True and not config.features
        self.numbers = {role: name for role, name in plan.roles.items() if role in _RULES}
        self.numbers |= {name: name for name in wanted.numbers}
        self.texts = {role: name for role, name in plan.roles.items() if role in ("query", "split_group")}
        self.texts |= {name: name for name in wanted.texts}
        self.needed = dict.fromkeys((*plan.numeric, *plan.categorical), "is a feature")
        self.needed |= dict.fromkeys((*wanted.numbers, *wanted.texts), "was asked for")
        self.needed |= {name: f"is the {role} column" for role, name in plan.roles.items()}
        self.met: set[str] = set()

        header = Header(file.names, file.path)
        if file.fixed_columns:
            self._check_no_new_columns(header)
        self.own = {
            name: header.need(name, why) if file.fixed_columns else header.find(name)
            for name, why in self.needed.items()
        }
        self.names = list(dict.fromkeys(filter(None, self.own.values())))
        numeric = [self.own[name] for name in (*plan.numeric, *self.numbers.values()) if self.own[name]]
        self.decimal = config.decimal
        if self.decimal == "auto" and cells.has_decimal_commas(sample.select(numeric).columns):
            self.decimal = "comma"
        as_text = {
            self.own.get(name)
            for name in (*self.texts.values(), *plan.categorical, plan.roles.get("doc", ""))
        }
        as_text |= {
            self.own[self.numbers[role]]
            for role in self.numbers
            if role == "split_time" or (role == "label" and config.grades)
        }
        self.numeric = set() if self.decimal == "comma" else set(filter(None, numeric)) - as_text

    def _check_no_new_columns(self, header: Header) -> None:
        if self.choosing and (new := [name for name in header.names if not self.planned.find(name)]):
            raise InputError(
                f"{self.file.path}: it has {some(new)}, which {self.planned.place} lacks. "
                "Give all files the same columns, or list the features in data.features."
            )

    def check_all_met(self) -> None:
        for name in [] if self.file.fixed_columns else self.needed.keys() - self.met:
            Header(self.file.names, self.file.path).need(name, self.needed[name])

    def convert(self, piece: tuple[Any, float]) -> tuple[Block, float]:
        table = self.file.parse(piece[0], self.names, self.numeric)
        columns = self._columns(table)
        filled = self._filled_rows(columns)
        if filled is None:
            return self._block(columns, len(table), len(table)), piece[1]
        try:
            return self._block(
                {name: column.take(filled) for name, column in columns.items()}, len(filled), len(table)
            ), piece[1]
        except PieceFault as fault:
            fault.place = int(filled[fault.place])
            raise

    def _columns(self, table: pa.Table) -> dict[str, cells.Column]:
        if self.file.fixed_columns:
            return {name: table[own] for name, own in self.own.items()}
        header = Header(table.column_names, self.file.path)
        if self.choosing and (new := [name for name in header.names if not self.planned.find(name)]):
            raise MoreToKnow({name: cells.kind_of(table[name]) for name in new})
        own = {name: header.find(name) for name in self.needed}
        self.met.update(name for name in own if own[name])
        return {name: table[own[name]] if own[name] else pa.nulls(len(table), pa.float64()) for name in own}

    def _filled_rows(self, columns: dict[str, cells.Column]) -> np.ndarray | None:
        """The rows that are not empty, or None if that is all of them."""
        name = self.plan.roles["query"]
        query = cells.as_ids(columns[name], name)
        if pa.types.is_integer(query.type) and not query.null_count:
            return None
        if not (unnamed := cells.is_blank(query)).any():
            return None
        empty = np.logical_and.reduce([cells.is_blank(column) for column in columns.values()])
        if (unnamed & ~empty).any():
            raise PieceFault(
                int((unnamed & ~empty).argmax()), f"the query id in column {name!r} is empty. Fill it in."
            )
        return np.flatnonzero(~empty)

    def _block(self, columns: dict[str, cells.Column], rows: int, parsed_rows: int) -> Block:
        features = self._features(columns, rows)
        doc = self.plan.roles.get("doc")
        return Block(
            parsed_rows,
            features,
            features.size - int(np.count_nonzero(np.isfinite(features))),
            {key: self._checked_numbers(key, name, columns[name]) for key, name in self.numbers.items()},
            {key: cells.encoded(cells.as_ids(columns[name], name)) for key, name in self.texts.items()},
            [cells.encoded(cells.as_ids(columns[name], name)) for name in self.plan.categorical],
            cells.as_ids(columns[doc], doc) if doc else None,
        )

    def _features(self, columns: dict[str, cells.Column], rows: int) -> np.ndarray:
        by_column = np.empty((len(self.plan.numeric), rows), np.float32)
        for values, name in zip(by_column, self.plan.numeric, strict=True):
            try:
                with np.errstate(over="ignore"):
                    values[:] = cells.as_numbers(columns[name], name, self.decimal)
            except PieceFault:
                if name in self.plan.unseen and (kind := cells.kind_of(columns[name])) != "numbers":
                    raise MoreToKnow({name: kind}) from None
                raise
        return by_column.T

    def _checked_numbers(self, key: str, name: str, column: cells.Column) -> np.ndarray:
        if key == "split_time":
            values = cells.as_times(column, name)
        else:
            values = cells.as_numbers(
                column, name, self.decimal, self.config.grades if key == "label" else None
            )
        values = values.astype(np.float64)
        allowed, what = _RULES[key] if key in self.plan.roles else _ANY_NUMBER
        if (wrong := ~allowed(values)).any():
            row = int(wrong.argmax())
            cell = "an empty cell" if np.isnan(values[row]) else f"{values[row]:g}"
            raise PieceFault(row, f"{cell} in column {name!r} is not {what}. Mend it, or delete the row.")
        return values
