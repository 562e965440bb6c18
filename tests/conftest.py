import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from ltr.cli import invoke
from ltr.cli.process import tune_process
from tests.examples import QUICK, TEST, TRAIN, VALID

# Tests run side by side, and on tiny data more threads only wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
torch.set_num_threads(1)
tune_process()


@dataclass
class Outcome:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def exit_code(arguments):
    with pytest.raises(SystemExit) as stop:
        invoke([str(argument) for argument in arguments])
    return stop.value.code


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ltr.own._allowed", {})


@pytest.fixture
def ltr(capsys):
    """Run the command in this process, and check its exit code."""

    def run(*arguments, set=(), code=0):
        capsys.readouterr()
        actual = exit_code([*arguments, *(f"--set={setting}" for setting in set)])
        outcome = Outcome(*capsys.readouterr())
        assert actual == code, outcome.err
        return outcome

    return run


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A finished run on the example LETOR files. Tests must not change it."""
    folder = tmp_path_factory.mktemp("run")
    files = ["--data", TRAIN, "--valid", VALID, "--test", TEST]
    assert exit_code(["train", *files, "--out", folder, *(f"--set={setting}" for setting in QUICK)]) == 0
    return folder


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("LTR_DATA"):
        pytest.skip("LTR_DATA does not name a folder of real data")
    return Path(os.environ["LTR_DATA"])
