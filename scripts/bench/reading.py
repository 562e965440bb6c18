"""Reading LETOR text, and all of `predict`'s work, beside XGBoost's reader."""

import tempfile
import warnings
from pathlib import Path

import xgboost

from ltr.cli import app
from ltr.io.read import read_dataset
from scripts.bench.timing import header, ltr, medians, row
from scripts.bench.workload import Workload


def run(workload: Workload) -> None:
    warnings.filterwarnings("ignore", ".*Text file input has been deprecated.*")
    with tempfile.TemporaryDirectory() as scratch:
        model, data = Path(scratch, "run"), workload.train
        tiny = ["--set=model.hidden=[8]", "--set=model.members=1", "--set=train.epochs=1"]
        ltr("train", "--data", workload.valid, "--out", model, *tiny)

        def predict(form: str) -> None:
            arguments = [f"--checkpoint={model}", f"--data={data}", f"--out={scratch}/scores{form}"]
            app(["predict", *arguments, "--overwrite"], standalone_mode=False)

        jobs = {
            "read 273 MB": lambda: read_dataset([data]),
            "`predict` to .txt, 8 hidden units": lambda: predict(".txt"),
            "`predict` to .csv": lambda: predict(".csv"),
            "`predict` to .trec": lambda: predict(".trec"),
        }
        peer, *ours = medians(lambda: xgboost.DMatrix(f"{data}?format=libsvm"), *jobs.values())
    header("job, after imports", "ltr, s", "XGBoost's read, s", "ratio")
    for name, seconds in zip(jobs, ours, strict=True):
        row(name, seconds, peer, peer / seconds)
