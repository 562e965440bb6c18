"""Two nodes of one process each, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.examples import QUICK, TRAIN, VALID, log_of, numbers_in, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
# The last update holds one list, so one process has none.
SETTINGS = [*QUICK, "model.noise=0", "train.batch_size=31", "train.accumulate=5", "train.lr=0.003"]
SETTINGS += ["train.epochs=40", "train.patience=null", "train.device=cpu", "sampling.max_docs=12"]
ARGUMENTS = ["train", "--data=shards", f"--valid={VALID}", *(f"--set={setting}" for setting in SETTINGS)]


@contextmanager
def nodes(*more, second_folder=".", torchrun=False):
    """Without `torchrun`, which takes as long again to start, the test sets the variables that it would."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def start(rank, folder):
        command, env = ["-m", "ltr", *ARGUMENTS, "--out=two", *more], {"GLOO_SOCKET_IFNAME": "lo"}
        if torchrun:
            address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
            command = ["-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={rank}", *address, *command]
        else:
            env |= {
                "MASTER_ADDR": "127.0.0.1",
                "MASTER_PORT": str(port),
                "WORLD_SIZE": "2",
                "RANK": str(rank),
            }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, *command], cwd=folder, env=os.environ | env, text=True, **pipes
        )

    with ExitStack() as stack:
        yield [stack.enter_context(start(*each)) for each in enumerate((".", second_folder))]


def children_of(process):
    listed = (path.read_text().split() for path in Path(f"/proc/{process.pid}/task").glob("*/children"))
    return [int(pid) for pids in listed for pid in pids]


def test_a_killed_node_ends_the_job_which_resumes_to_one_processs_result(ltr):
    lines = TRAIN.read_text().splitlines(keepends=True)
    write("shards/0.txt", "".join(lines[:103]))
    write("shards/1.txt", "".join(lines[103:]))
    with nodes(torchrun=True) as (first, second):
        while not Path("two/metrics.jsonl").exists() and first.poll() is None:
            time.sleep(0.005)
        for pid in (*children_of(second), second.pid):
            os.kill(pid, signal.SIGKILL)
        assert "Another process has stopped" in first.communicate(timeout=120)[1]
    assert first.returncode and len(log_of("two")) < 40
    with nodes("--resume", "--json") as (first, second):
        assert "are left out: 4" in ltr(*ARGUMENTS, "--out=one").err
        (out, err), other = first.communicate(timeout=120), second.communicate(timeout=120)
    assert first.returncode == second.returncode == 0, err
    assert "best_epoch" in out and "Resuming after" in err and not other[0] and "epoch" not in other[1]

    for alone, together in zip(log_of("one"), log_of("two"), strict=True):
        assert together == pytest.approx(alone, rel=2e-3)
    for name in ("one", "two"):
        ltr("predict", "--checkpoint", name, "--data", VALID, "--out", f"{name}.txt")
    assert numbers_in("two.txt") == pytest.approx(numbers_in("one.txt"), abs=0.02)
    assert "Resuming after epoch 40" in ltr("train", "--out=two", "--resume").err


def test_no_node_waits_for_one_that_lacks_the_data():
    write("shards/0.txt", TRAIN.read_text())
    Path("empty").mkdir()
    with nodes(second_folder="empty") as (first, second):
        assert "no such file" in second.communicate(timeout=60)[1]
        assert "Another process has stopped" in first.communicate(timeout=60)[1]
