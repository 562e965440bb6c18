"""Write a sampled copy of data files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ltr.config import SamplingConfig
from ltr.data.letor.writer import sidecars_of, write_letor_sample
from ltr.data.read import read_dataset
from ltr.data.sampling import Sampler
from ltr.errors import InputError
from ltr.files import check_output


def sample_files(
    paths: Sequence[Path], out: Path, limits: SamplingConfig, seed: int, overwrite: bool
) -> dict[str, dict[str, int]]:
    """Returns how many lists and rows were kept and dropped."""
    for target in (out, *sidecars_of(out)):
        check_output(target, paths, overwrite)
    for path in paths:
        if path.is_fifo():
            raise InputError(
                f"{path}: sampling reads its input twice, so it cannot take a pipe. Save it first."
            )
    data = read_dataset(paths)
    keep = Sampler(data.labels, data.offsets, limits).draw(np.random.default_rng(seed))
    if data.source.keep is not None:
        keep *= data.source.keep[data.rows]
    write_letor_sample(out, data, data.in_input_order(keep))

    kept, relevant = keep > 0, data.labels > 0
    outcomes = {
        "lists": np.logical_or.reduceat(kept, data.offsets[:-1]),
        "rows": kept,
        "relevant": kept[relevant],
        "other": kept[~relevant],
    }
    return {name: {"kept": int(each.sum()), "dropped": int((~each).sum())} for name, each in outcomes.items()}
