import argparse
import importlib
import tempfile
from pathlib import Path

from scripts.bench import timing
from scripts.bench.workload import Workload

SUITES = ["fit", "columns", "pretrained", "training", "losses", "gpu", "reading", "tables", "metrics"]
SUITES += ["serving", "explain", "memory", "nodes", "out_of_core", "commands"]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m scripts.bench", description="Time ltr beside its peers.")
    add = parser.add_argument
    add("suites", nargs="+", choices=SUITES)
    add("--mslr", type=Path, default="data/mslr", help="folder of the 10,000 MSLR rows")
    add("--allrank", type=Path, default=".venv-allrank/bin/python", help="allRank's Python")
    add("--peer", type=Path, default=".venv-peer/bin/python", help="sentence-transformers' Python")
    add("--work", type=Path, help="keep the generated files here, to use them again")
    add("--sets", type=Path, nargs="*", default=[], help="real data sets, each a folder of five parts")
    add("--lists", type=int, help="for pretrained, only so many lists of each part")
    add("--scale", type=float, default=1, help="multiplies the sizes of the generated files")
    add("--repeats", type=int, default=timing.max_repeats, help="the most timings behind a median")
    options = vars(parser.parse_args(arguments))
    suites, timing.max_repeats = options.pop("suites"), options.pop("repeats")
    with tempfile.TemporaryDirectory() as scratch:
        workload = Workload(**options | {"work": options["work"] or Path(scratch)})
        for suite in suites:
            print(f"\n## {suite}\n")
            importlib.import_module(f"scripts.bench.{suite}").run(workload)


if __name__ == "__main__":
    main()
