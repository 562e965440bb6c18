"""Peak memory of a training run, against 1.5 times its float32 features plus the program."""

from ltr.data.matrix import PROGRAM_BYTES
from scripts.bench.timing import header, ltr_train, row
from scripts.bench.workload import SAME_NETWORK, Workload


def run(workload: Workload) -> None:
    header("training data", "peak, GB", "bound, GB")
    cases = {
        "240,000 rows": (workload.train, 240_000),
        "240,000 rows, 100,000 of them in one list": (workload.one_long_list, 240_000),
        "2,400,000 rows": (workload.large, 2_400_000),
    }
    for name, (path, rows) in cases.items():
        done = ltr_train(
            "--data", path, "--valid", workload.valid, settings=[*SAME_NETWORK, "train.epochs=1"]
        )
        row(name, done.peak_gb, (1.5 * rows * 136 * 4 + PROGRAM_BYTES) / 1e9)
