"""Run one `ltr compare` on each of several data sets, and print the results as one Markdown table.

The first row gives means, and the others their paired difference from it. A star marks one that is no noise.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any


def cell(result: dict[str, Any]) -> str:
    metric, mean = next(iter(result["metrics"].items()))
    if not result["difference"]:
        return f"{mean:.4f} ± {result['margins'][metric]:.4f}"
    change = result["difference"][metric]
    return f"{change['mean']:+.4f} ± {change['margin']:.4f}" + " *" * (change["verdict"] != "noise")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to `ltr compare`.", allow_abbrev=False
    )
    parser.add_argument("--sets", type=Path, nargs="+", required=True, help="folders of five parts each")
    parser.add_argument("--configs", type=Path, nargs="*", default=[], help="to set against the default")
    parser.add_argument("--work", type=Path, default=Path("runs/quality"), help="keeps finished folds")
    options, others = parser.parse_known_args()
    configs = [Path(__file__).parents[1] / "configs" / "default.yaml", *options.configs]
    columns = []
    for data in options.sets:
        command = [
            "compare",
            f"--data={data}",
            f"--out={options.work / data.name}",
            "--resume",
            "--json",
            *others,
        ]
        command += [f"--config={config}" for config in configs]
        columns.append(
            json.loads(subprocess.check_output([sys.executable, "-m", "ltr", *command]))["results"]
        )
    rows = [["", *(data.name for data in options.sets)], ["---"] * (1 + len(columns))]
    rows += [[results[0]["name"], *map(cell, results)] for results in zip(*columns, strict=True)]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
