"""One process beside two nodes on loopback: each one's peak memory, and the validation result."""

import json
import os
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.bench.timing import Finished, header, ltr, process, row
from scripts.bench.workload import Workload

# Each process draws its own noise, which would hide how close the results are.
SETTINGS = ["--set=train.epochs=1", "--set=model.noise=0", "--set=model.dropout=0"]


def run(workload: Workload) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    inputs = {
        "2,400,000 rows of 136 numbers, in shards of 1%, 9% and 90%": workload.uneven_shards,
        "1,000,000 rows of every kind, in one file": workload.raw_table(1_000_000, 1000),
    }
    header("data", "processes", "peak, GB", "for the data, GB", "s", "validation NDCG@10")
    program = _train(workload.small, 1).peak_gb
    for name, data in inputs.items():
        for count in (1, 2):
            done = _train(data, count)
            result = json.loads(done.stdout)["valid"]["metrics"]["ndcg@10"]
            row(name, count, done.peak_gb, done.peak_gb - program, done.seconds, f"{result:.4f}")


def _train(data: Path, nodes: int) -> Finished:
    """The output of rank 0, with the highest peak of any process."""
    with tempfile.TemporaryDirectory() as out:
        arguments = ["train", f"--data={data}", f"--out={out}", "--json", *SETTINGS]
        if nodes == 1:
            return ltr(*arguments)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = ["--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
        launch = ["env", "OMP_NUM_THREADS=1", sys.executable, "-m", "torch.distributed.run", *address]

        def node(rank: int) -> Finished:
            return process(*launch, f"--nnodes={nodes}", f"--node-rank={rank}", "-m", "ltr", *arguments)

        with ThreadPoolExecutor(nodes) as pool:
            done = list(pool.map(node, range(nodes)))
    return Finished(done[0].seconds, max(each.peak_gb for each in done), done[0].stdout)
