"""From a table to a Dataset, beside Arrow reading the same file on all cores and doing nothing else.

Each read has a new process, as a command does, so that neither side reuses memory.
"""

import statistics
import sys

from scripts.bench.timing import header, process, row
from scripts.bench.workload import Workload

READERS = {"csv": "csv.read_csv", "parquet": "parquet.read_table", "jsonl": "json.read_json"}
TIMED = """
import pathlib, sys, time, pandas, pyarrow.dataset, ltr.io.read, ltr.io.tables.reader
from pyarrow import csv, json, parquet
path, config = pathlib.Path(sys.argv[1]), ltr.config.DataConfig()
started = time.perf_counter()
{}
print(time.perf_counter() - started)
"""


def run(workload: Workload) -> None:
    header("table", "rows", "ltr, s", "Arrow alone, s", "ratio")
    for form, reader in READERS.items():
        for rows in (400_000, 4_000_000):
            calls = ("ltr.io.read.read_dataset([path], config)", f"{reader}(path)")
            path = workload.table(rows, form)
            rounds = [
                [float(process(sys.executable, "-c", TIMED.format(call), path).stdout) for call in calls]
                for _ in range(3)
            ]
            ours, peer = map(statistics.median, zip(*rounds, strict=True))
            row(form, f"{rows:,}", ours, peer, ours / peer)
