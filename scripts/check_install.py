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
    "export --checkpoint run --out model.onnx",
    "report --run run --out report.html",
]
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override", "--"] if os.geteuid() == 0 else []


def run(*command: object, cwd: Path = ROOT) -> None:
    # Nobody can write to this home, so no cache can be kept anywhere.
    environment = os.environ | ({"HOME": "/dev/null", "XDG_CACHE_HOME": "/dev/null"} if cwd != ROOT else {})
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")


def check(source: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        environment, work = Path(scratch, "venv"), Path(scratch, "work")
        run(sys.executable, "-m", "venv", environment)
        wanted = f"ltr-listwise[export,report] @ {source}"
        run(environment / "bin/pip", "install", "--constraint", ROOT / "requirements.txt", wanted)
        run("chmod", "-R", "a-w", environment)
        work.mkdir()
        shutil.copy(ROOT / "data/train.txt", work)
        for command in JOB:
            run(*UNPRIVILEGED, environment / "bin/ltr", *command.split(), cwd=work)
        if written := list(environment.rglob("*.nbi")):
            sys.exit(f"The environment was not read-only: {written[0]}")
    print(f"ok  {source}")


with tempfile.TemporaryDirectory() as dist:
    run(sys.executable, "-m", "build", "--outdir", dist)
    for each in (*(path.as_uri() for path in sorted(Path(dist).iterdir())), f"git+file://localhost{ROOT}"):
        check(each)
