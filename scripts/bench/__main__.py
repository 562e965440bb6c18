import argparse
import importlib
import tempfile
from pathlib import Path

from scripts.bench.workload import Workload

SUITES = ["reading", "tables", "training", "losses", "metrics", "memory", "out_of_core", "commands"]
SUITES += ["serving", "trees", "fit", "columns", "pretrained", "explain", "nodes", "gpu"]

parser = argparse.ArgumentParser(prog="python -m scripts.bench", description="Time ltr beside its peers.")
parser.add_argument("suites", nargs="+", choices=SUITES)
parser.add_argument("--mslr", type=Path, default=Path("data/mslr"), help="folder of the 10,000 MSLR rows")
parser.add_argument("--allrank", type=Path, default=Path(".venv-allrank/bin/python"), help="allRank's Python")
parser.add_argument(
    "--peer", type=Path, default=Path(".venv-peer/bin/python"), help="with sentence-transformers"
)
parser.add_argument("--work", type=Path, help="keep the generated files here, to use them again")
parser.add_argument("--table", type=Path, help="a real table in five parts, for serving, explain and trees")
parser.add_argument("--ignore", default="", help="columns of that table that trees leaves out")
parser.add_argument(
    "--sets",
    type=Path,
    nargs="*",
    default=[],
    help="raw tables in five parts, for fit, columns and pretrained",
)
parser.add_argument("--lists", type=int, help="for pretrained, only so many lists of each part")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    workload = Workload(
        options.mslr,
        options.work or Path(scratch),
        options.allrank,
        options.table,
        options.ignore,
        options.sets,
        options.peer,
        options.lists,
    )
    for suite in options.suites:
        print(f"\n## {suite}\n")
        importlib.import_module(f"scripts.bench.{suite}").run(workload)
