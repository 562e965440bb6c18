"""Install the wheel, the sdist and the git checkout into fresh environments, and run the main job in each.

The environments are made read-only first. Root ignores that, so there the job runs without its privileges.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
JOB = [
    "--version",
    "train --data train.txt --out run",
    "predict --checkpoint run --data train.txt --out scores.txt",
    "explain --checkpoint run --data train.txt --out reasons.csv",
]
WITH_EXTRAS = [
    "export --checkpoint run --out model.onnx",
    "report --run run --out report.html",
    "compare --data train.txt --folds 2 --baseline lightgbm --set train.epochs=1 --out comparison",
    "report --run comparison --out comparison.html",
    "train --data train.txt --set train.epochs=1 --set train.log_to=[tensorboard,mlflow]",
]
API = "import ltr; ltr.Ranker.load('run').predict([[0] * 8], qid=0)"
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override", "--"] if os.geteuid() == 0 else []


def run(*command: object, cwd: Path = ROOT) -> None:
    # Nobody can write to this home, so no cache can be kept anywhere.
    environment = os.environ | ({"HOME": "/dev/null", "XDG_CACHE_HOME": "/dev/null"} if cwd != ROOT else {})
    environment["MLFLOW_DISABLE_TELEMETRY"] = "true"
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")


def check(source: str, extras: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        environment, work = Path(scratch, "venv"), Path(scratch, "work")
        run(sys.executable, "-m", "venv", environment)
        wanted = f"ltr-listwise{'[all]' * extras} @ {source}"
        run(environment / "bin/pip", "install", "--constraint", ROOT / "requirements.txt", wanted)
        run("chmod", "-R", "a-w", environment)
        work.mkdir()
        shutil.copy(ROOT / "data/train.txt", work)
        for command in JOB + WITH_EXTRAS * extras:
            run(*UNPRIVILEGED, environment / "bin/ltr", *command.split(), cwd=work)
        run(*UNPRIVILEGED, environment / "bin/python", "-c", API, cwd=work)
        if written := list(environment.rglob("*.nbi")):
            sys.exit(f"The environment was not read-only: {written[0]}")
    print(f"ok  {wanted}")


with tempfile.TemporaryDirectory() as dist:
    run(sys.executable, "-m", "build", "--outdir", dist)
    for each in (*(path.as_uri() for path in sorted(Path(dist).iterdir())), f"git+file://localhost{ROOT}"):
        for extras in (False, True) if not each.endswith(".tar.gz") else (False,):
            check(each, extras)
