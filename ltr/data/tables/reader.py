"""Read tables into Rows."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ltr.config import DataConfig
from ltr.data.dataset import TEXT, Coded, Dataset, Rows, Schema, Wanted
from ltr.data.matrix import GrowingMatrix
from ltr.data.paths import format_of
from ltr.data.streaming import PieceFault, in_parallel
from ltr.data.tables import cells
from ltr.data.tables.converter import Block, Converter, MoreToKnow
from ltr.data.tables.delimited import Delimited
from ltr.data.tables.formats import Parquet, TableFile
from ltr.data.tables.json_lines import JsonLines
from ltr.data.tables.names import USUAL_NAMES, name_key
from ltr.data.tables.plan import Header, Plan, plan_columns
from ltr.errors import InputError, some
from ltr.progress import progress

log = logging.getLogger(__name__)
FEW_VALUES = 10_000
_AMOUNT = re.compile(r"[$€£¥]\s?-?[\d.,]+|-?[\d.,]+(\s?[$€£¥%]|\s[^\W\d]{1,4})")


def open_table(path: Path, config: DataConfig, schema: Schema | None = None) -> TableFile:
    kind = format_of(path)
    if kind == "parquet":
        return Parquet(path)
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if kind == "jsonl":
        return JsonLines(path)
    known = filter(None, [config.query, schema.roles.get("query") if schema else None])
    return Delimited(path, set(map(name_key, known)).union(*USUAL_NAMES["query"]))


def read_tables(files: Sequence[TableFile], config: DataConfig, wanted: Wanted) -> Rows:
    kinds: dict[str, str] = {}
    sample, first = _sample(files[0]), files[0]
    while True:
        header = Header(dict.fromkeys([*Header(first.names, first.path).names, *kinds]), first.path)
        plan = plan_columns(sample, header, config, wanted, kinds)
        try:
            rows = _read(files, sample, plan, header, config, wanted)
            break
        except MoreToKnow as more:  # The first rows did not show every column, so start again.
            kinds |= more.kinds
    if wanted.schema is None:
        rows = _without_many_valued(rows, plan)
        _warn_of_twins(rows)
    known = wanted.schema.roles if wanted.schema else None
    if known is None or any(known.get(role, name) != name for role, name in plan.roles.items()):
        _announce(plan, rows.schema)
    return rows


def _sample(file: TableFile) -> pa.Table:
    if not file.names:
        raise InputError(
            f"{file.path}:1: the file holds no rows. Give a header and one row for each document."
        )
    Header(file.names, file.path)
    try:
        return file.sample()
    except PieceFault as fault:
        raise InputError(f"{file.place(fault.place)}: {fault}") from None


def _read(
    files: Sequence[TableFile],
    sample: pa.Table,
    plan: Plan,
    header: Header,
    config: DataConfig,
    wanted: Wanted,
) -> Rows:
    matrix, blocks, file_rows = GrowingMatrix(len(plan.numeric)), list[Block](), []
    with progress("Reading", 100 * len(files), "%") as advance:
        for file in files:
            converter = Converter(
                file, sample if file is files[0] else _sample(file), plan, header, config, wanted
            )
            start, done, shares = matrix.rows, 0, 0.0
            try:
                for block, share in in_parallel(converter.convert, file.pieces(converter.names)):
                    expected = 1.1 * len(files) * len(block.features) / share if share else 0
                    matrix.append(block.features, int(expected))
                    blocks.append(replace(block, features=block.features[:0].copy()))
                    advance(int(100 * (shares + share)) - int(100 * shares))
                    done, shares = done + block.parsed_rows, shares + share
            except PieceFault as fault:
                raise InputError(f"{file.place(done + fault.place)}: {fault}") from None
            converter.check_all_met()
            file_rows.append(matrix.rows - start)
            if file_rows[-1]:
                _check_no_totals(file, done, [block for block in blocks if len(block.texts["query"])][-1])
    if not matrix.rows:
        raise InputError(f"{files[0].path}:1: the file holds no rows. Give one for each document.")
    return _join([file.path for file in files], file_rows, matrix.finish(), blocks, plan, wanted)


def _check_no_totals(file: TableFile, rows: int, block: Block) -> None:
    last = block.texts["query"][-2:].to_pylist()
    if len(set(last)) == 2 and re.fullmatch(r"(grand )?(totals?|sum):?", str(last[1]).strip(), re.IGNORECASE):
        raise InputError(f"{file.place(rows - 1)}: {last[1]!r} looks like a row of totals. Delete it.")


def _join(
    paths: list[Path],
    file_rows: list[int],
    features: np.ndarray,
    blocks: list[Block],
    plan: Plan,
    wanted: Wanted,
) -> Rows:
    numbers = {key: np.concatenate([block.numbers[key] for block in blocks]) for key in blocks[0].numbers}
    jobs = [([block.texts[key] for block in blocks], cells.tidy_ids) for key in blocks[0].texts]
    jobs += [
        (list(parts), cells.tidy_categories)
        for parts in zip(*(block.categories for block in blocks), strict=True)
    ]
    columns = (in_parallel if blocks[1:] else map)(lambda job: cells.coded(*job), jobs)
    texts = {key: next(columns) for key in blocks[0].texts}
    roles = {role: name for role, name in plan.roles.items() if role in ("query", "label", "doc")}
    keep = numbers.pop("keep", None)
    return Rows(
        paths,
        file_rows,
        wanted.schema or Schema(plan.numeric, plan.categorical, roles=roles),
        features,
        labels=numbers.pop("label").astype(np.float32) if "label" in numbers else None,
        queries=texts.pop("query"),
        docs=_DocIds([block.docs for block in blocks]).take if "doc" in roles else None,
        keep=keep.astype(np.float32) if keep is not None and (keep < 1).any() else None,
        not_finite=sum(block.not_finite for block in blocks),
        categories=list(columns),
        numbers=numbers,
        texts=texts,
    )


@dataclass
class _DocIds:
    """Most commands never ask for them, so they become text on first use."""

    parts: list[pa.Array]
    _text: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> np.ndarray:
        if self._text is None:
            texts = (cells.tidy_ids(cells.as_text(part)).to_pylist() for part in self.parts)
            self._text = np.concatenate([np.array(text, TEXT) for text in texts])
        return self._text[rows]


def _without_many_valued(rows: Rows, plan: Plan) -> Rows:
    """An embedding of values that seldom recur, or that stand for the query, could only memorise."""
    kept: dict[str, Coded] = {}
    for name, column in zip(plan.categorical, rows.categories, strict=True):
        values, lists = len(column.values), len(rows.queries.values)
        many = values > min(FEW_VALUES, max(len(rows) / 5, 20))
        if name in plan.undeclared and (
            many or (values > max(lists / 2, 20) and Dataset.of(rows).is_constant(column.codes).all())
        ):
            _check_no_units(rows, name, column)
            plan.left_out[name] = f"{values:,} different texts"
        else:
            kept[name] = column
    return replace(rows, schema=replace(rows.schema, categorical=list(kept)), categories=list(kept.values()))


def _check_no_units(rows: Rows, name: str, column: Coded) -> None:
    first = column.values[:100].tolist()
    if len(amounts := list(filter(_AMOUNT.fullmatch, first))) > 0.9 * len(first):
        raise InputError(
            f"{rows.name}: column {name!r} holds numbers with units, such as {amounts[0]!r}. "
            "Remove the units, or name the column in data.ignore."
        )


def _warn_of_twins(rows: Rows) -> None:
    for name, column in zip(rows.schema.categorical, rows.categories, strict=True):
        spellings = {value.casefold(): value for value in column.values.tolist()}
        if twins := set(column.values.tolist()) - set(spellings.values()):
            pair = some([min(twins), spellings[min(twins).casefold()]])
            log.warning(
                f"{rows.name}: {pair} in column {name!r} differ only in case, and are two categories."
            )


def _announce(plan: Plan, schema: Schema) -> None:
    log.info("Columns: " + ", ".join(f"{role} = {name!r}" for role, name in plan.roles.items()))
    if schema.categorical:
        log.info(f"Categorical: {some(schema.categorical, 12)}")
    if plan.left_out:
        reasons = ", ".join(f"{name!r} ({reason})" for name, reason in plan.left_out.items())
        log.info(f"Left out, unless named in data.features or data.categorical: {reasons}")
