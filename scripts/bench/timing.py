"""Clocks, and the lines that results are printed in."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

max_repeats = 15


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_gb: float
    stdout: str


def medians(*jobs: Callable[[], object], repeats: int = 7) -> list[float]:
    """Each job's median time. They take turns, after a round to warm up, so that drift hits all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(min(repeats, max_repeats) + 1):
        for job, seconds in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job()
            seconds.append(time.perf_counter() - started)
    return [statistics.median(seconds[1:]) for seconds in times]


# A child's peak memory starts at its parent's, so a small process stands between it and us.
_LAUNCHER = """
import os, resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
os.write(int(sys.argv[1]), b"%d" % resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def process(*command: object) -> Finished:
    return _measured(list(map(str, command)))


def _measured(command: list[str]) -> Finished:
    with tempfile.TemporaryFile() as peak:
        launch = [sys.executable, "-Sc", _LAUNCHER, str(peak.fileno()), *command]
        started = time.perf_counter()
        done = subprocess.run(launch, capture_output=True, text=True, pass_fds=[peak.fileno()], check=False)
        seconds = time.perf_counter() - started
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr[-3000:]}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Finished(seconds, int(os.pread(peak.fileno(), 32, 0)) * unit / 1e9, done.stdout)


def ltr(*arguments: object) -> Finished:
    return process(sys.executable, "-m", "ltr", *arguments)


def ltr_train(*arguments: object, settings: Iterable[str] = ()) -> Finished:
    with tempfile.TemporaryDirectory() as out:
        return ltr("train", *arguments, "--out", out, *(f"--set={setting}" for setting in settings))


def latency(job: Callable[[], object]) -> list[float]:
    """The median and the 99th percentile in ms, after some calls to warm up."""
    times = []
    for _ in range(66 * max_repeats):
        started = time.perf_counter()
        job()
        times.append(1000 * (time.perf_counter() - started))
    percentiles = statistics.quantiles(times[len(times) // 10 :], n=100, method="inclusive")
    return [percentiles[49], percentiles[98]]


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )
