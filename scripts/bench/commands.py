"""Every command as a whole process, on data of several sizes and shapes. Trainings last one epoch."""

import sys
import tempfile
from pathlib import Path

from ltr.data.table import Schema
from ltr.io.read import read_dataset
from ltr.io.request import Request
from scripts.bench.timing import Finished, header, ltr, process, row
from scripts.bench.workload import Workload

COMMANDS = {
    "train": "train --data={data} --out={work}/run --set=train.epochs=1",
    "predict": "predict --data={data} --checkpoint={work}/run --out={work}/scores.txt",
    "eval --checkpoint": "eval --data={data} --checkpoint={work}/run",
    "eval --scores": "eval --data={data} --scores={work}/scores.txt",
    "sample": "sample --data={data} --out={work}/sample{data.suffix} --max-docs=20",
    "explain, one query": "explain --data={data} --checkpoint={work}/run --query={query}",
    "inspect": "inspect --data={data}",
    "compare, 2 folds": "compare --data={data} --out={work}/compare --folds=2 --set=train.epochs=1",
    "tune, 2 trials": "tune --data={data} --out={work}/tune --trials=2 --set=train.epochs=1",
    "report": "report --run={work}/run --out={work}/report.html",
    "export": "export --checkpoint={work}/run --out={work}/model.onnx",
}
API = """
import sys, pathlib, ltr, ltr.io.read
if sys.argv[1].endswith(".parquet"):
    import pandas
    X, y, qid = pandas.read_parquet(sys.argv[1]), "label", "qid"
else:
    table = ltr.io.read.read_dataset([pathlib.Path(sys.argv[1])]).table
    X, y, qid = table.features, table.feedback.labels, table.queries.codes
ltr.Ranker(train={"epochs": 1}).fit(X, y, qid=qid).predict(X, qid=qid)
"""


def column(data: Path) -> dict[str, Finished]:
    query = read_dataset([data], None, Request(Schema())).queries[0]
    with tempfile.TemporaryDirectory() as work:
        done = {
            name: ltr(*(word.format(data=data, work=work, query=query) for word in line.split()))
            for name, line in COMMANDS.items()
        }
    return done | {"API: fit and predict": process(sys.executable, "-c", API, data)}


def run(workload: Workload) -> None:
    inputs = {
        "10,000 rows": workload.small,
        "240,000": workload.train,
        "2,400,000": workload.large,
        "240,000 in lists of 5": workload.lists_of(5),
        "in lists of 5,000": workload.lists_of(5000),
        "50,000 of 700 features": workload.wide,
        "10,000 of every kind": workload.raw_table(10_000, 1000),
        "100,000 of every kind": workload.raw_table(100_000, 1000),
    }
    columns = [column(path) for path in inputs.values()]
    header("s / peak GB", *inputs)
    for name in columns[0]:
        row(name, *(f"{each[name].seconds:.1f} / {each[name].peak_gb:.2f}" for each in columns))
