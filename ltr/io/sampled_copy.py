"""Write a sampled copy of data files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ltr.batching.sampling import Sampler
from ltr.config import DataConfig
from ltr.data.table import Schema
from ltr.errors import InputError
from ltr.files import check_output, extension
from ltr.io.letor.writer import sidecars_of, write_letor_sample
from ltr.io.paths import TABLE_FORMATS, inputs_of
from ltr.io.read import read_dataset
from ltr.io.request import Request
from ltr.io.write import check_format

Limits = tuple[int | None, int | None]  # `negatives_per_positive` and `max_docs`.


def sample_files(
    paths: Sequence[Path], config: DataConfig, out: Path, limits: Limits, seed: int, overwrite: bool
) -> dict[str, dict[str, int]]:
    """Write a sample of `paths` to `out`. Returns how many lists and rows were kept and dropped."""
    inputs = inputs_of(paths, config)
    for target in (out, *sidecars_of(out)):
        check_output(target, inputs, overwrite)
    for path in paths:
        if path.is_fifo():
            raise InputError(f"{path}: sampling reads its input twice, so it cannot take a pipe. Save it.")
    if config.lower_is_better is True or config.label_file or config.preferences:
        remedy = "For other labels, sample while training, with the `sampling` settings."
        raise InputError(f"A sample must carry its own labels, higher being better. {remedy}")
    data = read_dataset(paths, config, Request(Schema()))
    keep = Sampler(data.labels, data.offsets, *limits).draw(np.random.default_rng(seed))
    if data.table.keep is not None:
        keep *= data.table.keep[data.rows]

    if "query" in (roles := data.table.schema.roles):
        from ltr.io.tables.opening import open_table
        from ltr.io.tables.writer import SAMPLE_FORMATS, write_table_sample

        check_format(out, SAMPLE_FORMATS)
        files = [open_table(path, config) for path in data.table.origin.files]
        write_table_sample(out, files, roles, data.in_input_order(keep))
    elif extension(out) in TABLE_FORMATS:
        raise InputError(f"{out}: a sample of LETOR text keeps each row's text. End the name in .txt.")
    else:
        write_letor_sample(out, data, data.in_input_order(keep))

    kept, relevant = keep > 0, data.labels > 0
    lists = np.logical_or.reduceat(kept, data.offsets[:-1])
    outcomes = {"lists": lists, "rows": kept, "relevant": kept[relevant], "other": kept[~relevant]}
    return {name: {"kept": int(each.sum()), "dropped": int((~each).sum())} for name, each in outcomes.items()}
