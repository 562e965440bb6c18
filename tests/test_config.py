import subprocess
import sys
from pathlib import Path

import pytest

from ltr import InputError
from ltr.config import dump_config, load_config
from tests.examples import ROOT, TEST, write


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  epochs: 3\n  epocs: 3\n", r"c\.yaml:3: train\.epocs: .*Did you mean 'epochs'"),
        ("train:\n  lr: fast\n", r"c\.yaml:2: train\.lr: .*not 'fast'"),
        ("train:\n  lr: 1\n  lr: 2\n", r"c\.yaml:3: 'lr' is set twice"),
        ("train:\n\tlr: 1\n", r"c\.yaml:2: not valid YAML"),
        ("loss:\n  name: listnett\n", r"c\.yaml:2: .*Did you mean 'listnet'"),
        ("loss:\n  name: listmle\n  gamma: 2\n", r"c\.yaml:3: loss\.gamma: no such setting"),
        ("loss:\n- listnet\n- name: mse\n  weigth: 2\n", r"c\.yaml:4: .*Did you mean 'weight'"),
        ("metrics: [ndgc@10]\n", r"c\.yaml:1: .*Did you mean 'ndcg'"),
        ("train: !!python/object/apply:os.getcwd []\n", r"c\.yaml:1: not valid YAML"),
    ],
)
def test_a_fault_is_placed(text, message):
    with pytest.raises(InputError, match=message):
        load_config(write("c.yaml", text))


def test_values_mean_what_they_look_like():
    config = load_config(write("c.yaml", "data: {ignore: [no, 007]}\ntrain: {lr: 1e-3, patience: null}"))
    assert (config.data.ignore, config.train.lr, config.train.patience) == (["no", "007"], 0.001, None)


def test_paths_start_at_the_file_or_the_working_folder():
    config = load_config(write("deep/c.yaml", "data: {train: a.txt, valid: b.txt}"), ["data.valid=c.txt"])
    assert (config.data.train, config.data.valid) == ([Path("deep/a.txt")], [Path("c.txt")])


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/**/*.yaml")), ids=lambda path: path.stem)
def test_shipped_configs_survive_a_round_trip(path):
    config = load_config(path)
    assert load_config(write("again.yaml", dump_config(config))).model_dump() == config.model_dump()


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--help"], 0),
        (["train", "--set=train.epocs=1"], 2),
        (["train", "--data=absent.txt"], 2),
        (["eval", "--scores=scores.txt", f"--data={TEST}"], 0),
        (["inspect", f"--data={TEST}"], 0),
    ],
)
def test_torch_is_not_imported(arguments, code):
    write("scores.txt", "1\n" * len(TEST.read_text().splitlines()))
    done = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "ltr", *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == code and "typer" in imported and "torch" not in imported


def test_a_command_that_has_loaded_triton_ends_quietly():
    pytest.importorskip("triton")
    code = "from ltr.cli.process import tune_process; tune_process(); import triton"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""
