"""Write a sampled copy of data files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ltr.config import DataConfig, SamplingConfig
from ltr.data.dataset import Wanted
from ltr.data.letor.writer import sidecars_of, write_letor_sample
from ltr.data.paths import TABLE_FORMATS
from ltr.data.read import read_dataset
from ltr.data.sampling import Sampler
from ltr.data.write import check_form
from ltr.errors import InputError
from ltr.files import check_output, extension


def sample_files(
    paths: Sequence[Path], config: DataConfig, out: Path, limits: SamplingConfig, seed: int, overwrite: bool
) -> dict[str, dict[str, int]]:
    """Returns how many lists and rows were kept and dropped."""
    for target in (out, *sidecars_of(out)):
        check_output(target, paths, overwrite)
    for path in paths:
        if path.is_fifo():
            raise InputError(f"{path}: sampling reads its input twice, so it cannot take a pipe. Save it.")
    if config.lower_is_better or config.label_file or config.preferences:
        raise InputError(
            "A sample must carry its own labels, higher being better. "
            "For other labels, sample while training, with the `sampling` settings."
        )
    data = read_dataset(paths, config, Wanted(features=False))
    keep = Sampler(data.labels, data.offsets, limits).draw(np.random.default_rng(seed))
    if data.source.keep is not None:
        keep *= data.source.keep[data.rows]

    if query := data.source.schema.roles.get("query"):
        from ltr.data.tables.reader import open_table
        from ltr.data.tables.writer import write_table_sample

        check_form(out, list(TABLE_FORMATS))
        files = [open_table(path, config) for path in data.source.files]
        write_table_sample(out, files, query, data.in_input_order(keep))
    elif extension(out) in TABLE_FORMATS:
        raise InputError(f"{out}: a sample of LETOR text keeps each row's text. End the name in .txt.")
    else:
        write_letor_sample(out, data, data.in_input_order(keep))

    kept, relevant = keep > 0, data.labels > 0
    outcomes = {
        "lists": np.logical_or.reduceat(kept, data.offsets[:-1]),
        "rows": kept,
        "relevant": kept[relevant],
        "other": kept[~relevant],
    }
    return {name: {"kept": int(each.sum()), "dropped": int((~each).sum())} for name, each in outcomes.items()}
