"""Commands on a feature matrix larger than the heap that the process is allowed. Linux only."""

import sys
import tempfile

from scripts.bench.commands import COMMANDS
from scripts.bench.timing import header, process, row
from scripts.bench.workload import Workload

HEAP = 2_000_000_000


def run(workload: Workload) -> None:
    header("3.0 GB of features", "2 GB of heap, s", "no limit, s")
    data = workload.copies("larger-than-heap.txt", range(552))
    with tempfile.TemporaryDirectory() as tight, tempfile.TemporaryDirectory() as free:
        for name in ("train", "predict", "eval --checkpoint", "sample"):
            seconds = []
            for work, limit in ((tight, HEAP), (free, "unlimited")):
                words = (word.format(data=data, work=work) for word in COMMANDS[name].split())
                seconds.append(
                    process("prlimit", f"--data={limit}", sys.executable, "-m", "ltr", *words).seconds
                )
            row(name, *seconds)
