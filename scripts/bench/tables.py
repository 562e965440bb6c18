"""From a table to a Dataset, beside Arrow reading the same file on all cores and doing nothing else."""

from functools import partial

import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from ltr.data.read import read_dataset
from scripts.bench.timing import header, medians, row
from scripts.bench.workload import Workload

READERS = {
    "csv": pyarrow.csv.read_csv,
    "parquet": pyarrow.parquet.read_table,
    "jsonl": pyarrow.json.read_json,
}


def run(workload: Workload) -> None:
    header("table", "rows", "ltr, s", "Arrow alone, s", "ratio")
    for form, reader in READERS.items():
        for rows in (400_000, 4_000_000):
            path = workload.table(rows, form)
            ours, peer = medians(partial(read_dataset, [path]), partial(reader, path), repeats=5)
            row(form, f"{rows:,}", ours, peer, ours / peer)
