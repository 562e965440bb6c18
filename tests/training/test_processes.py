"""Two gloo processes on loopback."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.examples import QUICK, TRAIN, VALID, log_of, numbers_in
from tests.tiny_transformers import save, searches

# The last update holds one list, so the second process has none.
SETTINGS = [*QUICK, "model.noise=0", "train.batch_size=31", "train.accumulate=5", "train.lr=0.003"]
SETTINGS += ["train.epochs=40", "train.patience=null", "train.device=cpu"]
ARGUMENTS = ["train", f"--data={TRAIN}", f"--valid={VALID}", *(f"--set={setting}" for setting in SETTINGS)]


def torchrun(*more, arguments=ARGUMENTS):
    launch = [
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    return subprocess.Popen(
        [sys.executable, "-m", "torch.distributed.run", *launch, "-m", "ltr", *arguments, "--out=two", *more],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def children_of(process):
    listed = (path.read_text().split() for path in Path(f"/proc/{process.pid}/task").glob("*/children"))
    return [int(pid) for pids in listed for pid in pids]


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers through /proc")
def test_a_killed_worker_ends_the_job_which_resumes_to_one_processs_result(ltr):
    with torchrun() as job:
        while not Path("two/metrics.jsonl").exists() and job.poll() is None:
            time.sleep(0.005)
        os.kill(max(children_of(job)), signal.SIGKILL)
        job.communicate(timeout=120)
    assert job.returncode and len(log_of("two")) < 40
    with torchrun("--resume", "--json") as job:
        out, err = job.communicate(timeout=120)
    assert job.returncode == 0, err
    assert out.count("best_epoch") == err.count("Resuming after") == 1

    assert "are left out: 4" in ltr(*ARGUMENTS, "--out=one").err
    for alone, together in zip(log_of("one"), log_of("two"), strict=True):
        assert together == pytest.approx(alone, rel=2e-3)
    for name in ("one", "two"):
        ltr("predict", "--checkpoint", name, "--data", VALID, "--out", f"{name}.txt")
    assert numbers_in("two.txt") == pytest.approx(numbers_in("one.txt"), abs=0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_two_processes_finetune_as_one_does(ltr):
    searches().to_csv("a.csv", index=False)
    model = f"{{pretrained: {save('cross', True)}, finetune: true, hidden: [8], noise: 0, relative: false}}"
    settings = ["data.text=[query,title]", f"model={model}", "train.finetune_lr=0.002", "train.device=cpu"]
    arguments = ["train", "--data=a.csv", *(f"--set={setting}" for setting in settings)]
    with torchrun(arguments=arguments) as job:
        ltr(*arguments, "--out=one")
        err = job.communicate(timeout=120)[1]
    assert job.returncode == 0, err
    # Only the dropout of words differs.
    one, two = ([record["loss"] for record in log_of(name)] for name in ("one", "two"))
    assert two == pytest.approx(one, rel=0.01) and two[-1] < 0.97 * two[0]
