"""Read table files into one Table."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from ltr.columns.cells import as_text, concatenate, unescape_ids
from ltr.columns.kind import kind_named
from ltr.config import DataConfig
from ltr.data.dataset import hashes_of
from ltr.data.matrix import GrowingMatrix
from ltr.data.sharding import SHARD_SEED, Shard, Sharder
from ltr.data.table import NUMERIC, TEXT, Block, Origin, Schema, Table
from ltr.errors import InputError, ParseError, Question, ask, setting, some
from ltr.feedback import Clicks, Grades
from ltr.io.request import Request
from ltr.io.streaming import in_parallel
from ltr.io.tables.converter import Converter, Piece, SchemaRetry
from ltr.io.tables.formats import TableFile
from ltr.io.tables.names import OUTCOME, Header
from ltr.io.tables.plan import Plan, plan_columns
from ltr.io.tables.query_text import fill_query_text
from ltr.progress import progress

log = logging.getLogger(__name__)
Files = Sequence[TableFile]
Blocks = dict[str, Block]  # By column kind.


def read_tables(files: Sequence[TableFile], config: DataConfig, request: Request) -> Table:
    sample = _sample(files[0])
    samples = dict(zip(sample.column_names, sample.columns, strict=True))
    while True:
        plan = plan_columns(Header(samples, files[0].path), samples, config, request)
        try:
            table = _read(files, sample, plan, config, request)
            break
        except SchemaRetry as retry:
            samples |= retry.samples
        except InputError:
            # A wrong guess at a role may be the cause.
            ask(files[0].path, plan.questions if any(each.role for each in plan.questions) else ())
            raise
    if request.schema is None or request.inherits:
        table = _without_rejected(table, plan)
    if request.schema and (new := [name for name in plan.columns if name not in request.schema.columns]):
        cause = f"train.init's model has no feature {some(new, 20)}. To learn from it, drop train.init"
        plan.questions.append(Question(cause, {setting("ignore", config.ignore + new): "to go without"}))
    known = request.schema.roles if request.schema and request.schema.columns else None
    is_news = known is None or any(known.get(role, name) != name for role, name in plan.roles.items())
    if is_news and not plan.questions:
        _announce(plan, table.schema)
    origin = replace(table.origin, roles=plan.roles, left_out=plan.left_out, questions=plan.questions)
    return replace(table, origin=origin)


def _sample(file: TableFile) -> pa.Table:
    if not Header(file.names, file.path).names:
        raise InputError(f"{file.path}:1: the file holds no rows. Give a header and a row for each document.")
    try:
        return file.sample()
    except ParseError as error:
        raise InputError(f"{file.locate(error.row)}: {error}") from None


def _read(files: Files, sample: pa.Table, plan: Plan, config: DataConfig, request: Request) -> Table:
    roles = {
        role: name for role, name in plan.roles.items() if role in ("query", "query_text", "label", "doc")
    }
    schema = request.schema if request.schema and request.schema.columns else Schema(roles=roles)
    schema = replace(schema, columns=plan.columns, widths=plan.widths)
    # Numbers go straight into their matrix, so that they are never held twice.
    dtypes = {kind: dtype for kind in schema.by_kind() if (dtype := kind_named(kind).dtype)}
    matrices = {kind: GrowingMatrix(schema.width(kind), dtype) for kind, dtype in dtypes.items()}
    pieces, file_rows, done, sharder = list[Piece](), list[int](), 0.0, Sharder(request.group)
    with progress("Reading", 100 * len(files), "%") as advance:
        for file in files:
            converter = Converter(file, sample if file is files[0] else _sample(file), plan, config, request)
            rows = parsed = 0
            try:
                for piece in in_parallel(converter.convert, file.pieces(converter.names)):
                    advance(int(100 * (done + piece.share)) - int(100 * done))
                    parsed, done = parsed + piece.parsed_rows, done + piece.share
                    rows += len(piece.roles["query"])
                    held = _deal(piece, sharder) if sharder.is_needed else slice(None)
                    for kind, matrix in matrices.items():
                        cells = piece.features.pop(kind)[held if kind_named(kind).is_sharded else slice(None)]
                        matrix.append(cells, done / len(files) if piece.share else 0)
                    pieces += [piece] if len(piece.roles["query"]) else []
            except ParseError as error:
                raise InputError(f"{file.locate(parsed + error.row)}: {error}") from None
            converter.check_all_seen()
            file_rows.append(rows)
            if rows:
                _check_no_totals(file, parsed, pieces[-1])
    if not pieces:
        raise InputError(f"{files[0].path}:1: the file holds no rows. Give one for each document.")
    origin = Origin([file.path for file in files], file_rows)
    if not_finite := sum(piece.not_finite for piece in pieces):
        log.info(f"{origin}: {not_finite:,} feature values are missing or infinite.")
    shard = sharder.finish(origin)
    blocks = {kind: _block(kind, matrices.get(kind), pieces, shard) for kind in schema.by_kind()}
    return replace(_table(origin, schema, blocks, pieces, config), shard=shard)


def _deal(piece: Piece, sharder: Sharder) -> np.ndarray:
    queries = concatenate([piece.roles["query"]], unescape_ids)
    numbers = [
        each for each in (*piece.features.values(), *piece.roles.values()) if isinstance(each, np.ndarray)
    ]
    return sharder.deal(hashes_of(queries.values, SHARD_SEED)[queries.codes], *numbers)


def _check_no_totals(file: TableFile, rows: int, piece: Piece) -> None:
    last = piece.roles["query"][-2:].to_pylist()
    if len(set(last)) == 2 and re.fullmatch(r"(grand )?(totals?|sum):?", str(last[1]).strip(), re.IGNORECASE):
        raise InputError(f"{file.locate(rows - 1)}: {last[1]!r} looks like a row of totals. Delete it.")


def _block(kind: str, matrix: GrowingMatrix | None, pieces: list[Piece], shard: Shard) -> Block:
    if matrix:
        return (
            Block.sharded(matrix.finish(), shard) if kind_named(kind).is_sharded else Block(matrix.finish())
        )
    normalize = kind_named(kind).normalize
    columns = zip(*(piece.features[kind] for piece in pieces), strict=True)
    mapper: Callable[..., Any] = in_parallel if pieces[1:] else map
    return Block.of(list(mapper(lambda parts: concatenate(list(parts), normalize), columns)))


def _table(origin: Origin, schema: Schema, blocks: Blocks, pieces: list[Piece], config: DataConfig) -> Table:
    def joined(parts: list[Any]) -> Any:
        return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else concatenate(parts, unescape_ids)

    first = pieces[0]
    roles = {role: joined([piece.roles[role] for piece in pieces]) for role in first.roles.keys() - {"doc"}}
    extras = {name: joined([piece.extras[name] for piece in pieces]) for name in first.extras}
    extras |= {getattr(config, role): roles[role] for role in ("split_group", "split_time") if role in roles}
    extras |= (
        {schema.roles["query_text"]: roles["query_text"]}
        if "query_text" in roles.keys() & schema.roles
        else {}
    )
    for name, column in zip(
        schema.names("text"), blocks["text"].coded() if "text" in blocks else (), strict=True
    ):
        if name == schema.roles.get("query_text"):
            fill_query_text(column, roles["query"].codes)
            extras[name] = column
    labels = roles["label"].astype(np.float32) if "label" in roles else None
    outcomes = None
    if named := [name for name in config.outcomes if OUTCOME + name in roles]:
        outcomes = np.empty(len(roles["query"].codes), [(name, np.float32) for name in named])
        for name in named:
            outcomes[name] = roles[OUTCOME + name]
            if not outcomes[name].any():
                log.warning(
                    f"{origin}: the outcome {name!r} is empty or 0 on every row. Check what writes it."
                )
        labels = np.sum(
            [config.outcomes[name] * roles[OUTCOME + name] for name in named], 0, dtype=np.float32
        )
    feedback = Grades(labels, outcomes=outcomes)
    if "position" in roles or "propensity" in roles:
        feedback = Clicks(labels, roles.get("position"), roles.get("propensity"), outcomes=outcomes)
    docs = _doc_ids([piece.roles["doc"] for piece in pieces]) if "doc" in first.roles else None
    keep = roles["keep"].astype(np.float32) if "keep" in roles and (roles["keep"] < 1).any() else None
    return Table(origin, schema, blocks, roles["query"], feedback, docs, roles.get("weight"), keep, extras)


def _doc_ids(parts: list[pa.Array]) -> Callable[[np.ndarray], np.ndarray]:
    """A function from rows to their ids. Most commands never call it, so ids become text on first use."""
    ids = cache(lambda: unescape_ids(pa.concat_arrays([as_text(part) for part in parts])))
    return lambda rows: np.array(ids().take(rows).to_pylist(), TEXT)


def _without_rejected(table: Table, plan: Plan) -> Table:
    blocks = dict(table.blocks)
    for kind, block in table.blocks.items():
        columns = dict(zip(table.schema.names(kind), block.coded(), strict=False))
        for name, column in list(columns.items()):
            if name in plan.inferred and (reason := kind_named(kind).rejects(name, column, table)):
                plan.left_out[name] = reason
                del columns[name], plan.columns[name]
                blocks[kind] = Block.of(list(columns.values())) if columns else block
    schema = replace(
        table.schema, columns=plan.columns, left_out=[*(table.schema.left_out or ()), *plan.left_out]
    )
    return replace(table, schema=schema, blocks={kind: blocks[kind] for kind in schema.by_kind()})


def _announce(plan: Plan, schema: Schema) -> None:
    log.info(
        "Columns: " + ", ".join(f"{role.partition(' ')[0]} = {name!r}" for role, name in plan.roles.items())
    )
    for kind, names in schema.by_kind().items():
        if kind != NUMERIC:
            log.info(f"{kind.capitalize()}: {some(names, 12)}")
    if plan.left_out:
        reasons = ", ".join(f"{name!r} ({reason})" for name, reason in plan.left_out.items())
        log.info(f"Left out, unless named in data.features or data.categorical: {reasons}")
