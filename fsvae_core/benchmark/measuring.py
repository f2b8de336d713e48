"""Clocks, fresh processes, and the record that saves measuring twice."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any
from unittest.mock import patch

import pandas as pd
import psutil

from fsvae_core.cache import cached


@cached
def measured(conditions: Any, benchmark: Callable[..., Any], *arguments: Any) -> pd.DataFrame:
    """`benchmark(*arguments)` as a table, kept until its code, its arguments or the `conditions` change."""
    rows = benchmark(*arguments)
    return pd.DataFrame([rows] if isinstance(rows, dict) else rows)


def seconds(function: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


@contextmanager
def cold_cache() -> Iterator[Path]:
    """Work on this machine with an empty cache. Yields a temporary folder for anything else."""
    with TemporaryDirectory() as folder:
        settings = {"FSVAE_CACHE": os.path.join(folder, "cache"), "FSVAE_SCHEDULER": ""}
        with patch.dict(os.environ, settings):
            yield Path(folder)


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def run(command: Sequence[Any], limit: float = 3600) -> dict[str, Any]:
    """A command's wall `seconds`, peak `GB` with its children (sampled ten times a second), and `output`.

    One that is still running after `limit` seconds is stopped, and its `seconds` are NaN.
    """
    with TemporaryFile("w+") as output, TemporaryFile("w+", errors="replace") as errors:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=errors)
        watched = psutil.Process(process.pid)
        try:
            while process.poll() is None and time.perf_counter() - start < limit:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, sum(member.memory_info().rss for member in _family(watched)))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
        finally:
            elapsed = time.perf_counter() - start
            if stopped := process.poll() is None:
                for member in _family(watched):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
                process.wait()
        output.seek(0)
        errors.seek(0)
        if process.returncode and not stopped:
            raise RuntimeError(
                f"A timed command ended with status {process.returncode}:\n{errors.read()[-3000:]}"
            )
        return {"seconds": float("nan") if stopped else elapsed, "GB": peak / 1e9, "output": output.read()}


def run_alone(function: Callable[..., float], *arguments: Any, limit: float = 3600) -> dict[str, float]:
    """Call a function that times itself in a new process, whose peak memory is then the function's own."""
    code = (
        f"import json, sys; from {function.__module__} import {function.__name__} as function; "
        "print(function(*json.loads(sys.argv[1])))"
    )
    result = run([sys.executable, "-c", code, json.dumps(arguments)], limit)
    own = result["seconds"] if pd.isna(result["seconds"]) else float(result["output"].split()[-1])
    return {"seconds": own, "GB": result["GB"]}
