"""Independent jobs side by side, on this machine's cores or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, as_completed
from typing import Any, TypeVar

from joblib import cpu_count
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_limits
from tqdm import tqdm

R = TypeVar("R")


def _on_one_thread(function: Callable[..., R], job: tuple[Any, ...]) -> R:
    # Sums round differently with more threads, and results must not depend on the number of workers.
    with threadpool_limits(1):
        return function(*job)


def map_jobs(
    function: Callable[..., R], jobs: Iterable[tuple[Any, ...]], label: str, workers: int | None = None
) -> list[R]:
    """`function(*job)` for every job, in order."""
    jobs = list(jobs)
    workers = workers or int(os.environ.get("FSVAE_WORKERS") or cpu_count())
    if workers == 1 or len(jobs) < 2:
        return [_on_one_thread(function, job) for job in tqdm(jobs, desc=label)]
    executor = get_reusable_executor(workers, timeout=60, env={"OMP_NUM_THREADS": "1", "FSVAE_WORKERS": "1"})
    futures: list[Future[R]] = [executor.submit(_on_one_thread, function, job) for job in jobs]
    for future in tqdm(as_completed(futures), desc=label, total=len(jobs)):
        future.result()
    return [future.result() for future in futures]
