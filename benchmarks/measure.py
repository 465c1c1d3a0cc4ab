"""Measure time and memory, and hold a figure beside its target."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

POLL_SECONDS = 0.005


@dataclass(frozen=True)
class Ratio:
    """One line of the results: a ratio, or an amount in ``unit``, with its target if it has one."""

    name: str
    value: float
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def verdict(self) -> str:
        if self.at_least is not None:
            met, target = self.value >= self.at_least, f"≥ {self.at_least:g}"
        elif self.at_most is not None:
            met, target = self.value <= self.at_most, f"≤ {self.at_most:g}"
        else:
            return ""
        return f"{target} {self.unit}: {'met' if met else 'MISSED'}"


@dataclass(frozen=True)
class Cost:
    """Seconds on the clock, seconds of CPU over all threads, and peak memory."""

    wall: float
    cpu: float
    peak_mb: float


def timed(function: Callable[[], object], *, repeats: int = 1) -> Cost:
    """Call a function and keep its fastest run. Memory is the peak beyond what was in use."""
    return min((_time_once(function) for _ in range(repeats)), key=lambda cost: cost.wall)


def _time_once(function: Callable[[], object]) -> Cost:
    process, done = psutil.Process(), threading.Event()
    resident = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(POLL_SECONDS):
            resident.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    wall, cpu = time.perf_counter(), time.process_time()
    function()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    done.set()
    watcher.join()
    return Cost(wall, cpu, (max(resident) - resident[0]) / 1e6)


def run_command(command: Sequence[str | Path], *, env: dict[str, str] | None = None) -> Cost:
    """Run a command to its end. Memory is the peak of the sum over it and its children."""
    with tempfile.TemporaryFile() as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            command, stdout=subprocess.DEVNULL, stderr=errors, env=os.environ | (env or {})
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, _resident_bytes(process))
            time.sleep(min(POLL_SECONDS + (time.perf_counter() - start) / 200, 0.2))
        wall, (_, status, usage) = time.perf_counter() - start, ended
        if status:
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read().decode()[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak / 1e6)


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.NoSuchProcess:
        return 0
