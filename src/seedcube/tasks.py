"""Independent tasks, on this machine's cores or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from seedcube.errors import SeedcubeError
from seedcube.progress import track

CONNECT_SECONDS = 10
IDLE_SECONDS = 10  # after which a worker process ends, also one whose command was killed
MOST_THREADS = 8  # more would only wait for each other, each with its own memory
Workers = Literal["threads", "processes"]


def run_tasks[Item, Result](
    task: Callable[[Item], Result],
    items: Sequence[Item],
    description: str,
    *,
    jobs: int = -1,
    cluster: str | None = None,
    prefer: Workers = "threads",
) -> Iterator[Result]:
    """Yield `task(item)` for each item, in order. For a cluster, tasks must pickle and be safe to repeat."""
    if cluster is None and (jobs == 1 or len(items) < 2):  # spares a short command the import of joblib
        yield from track(map(task, items), description, len(items))
        return
    from joblib import Parallel, cpu_count, delayed

    with _backend(cluster):
        workers = -1 if cluster else min(cpu_count(), MOST_THREADS) if (jobs, prefer) == (-1, "threads") else jobs
        idle = {"idle_worker_timeout": IDLE_SECONDS} if prefer == "processes" and not cluster else {}
        parallel = Parallel(workers, prefer=prefer, return_as="generator", **idle)
        yield from track(parallel(delayed(task)(item) for item in items), description, len(items))


@contextmanager
def _backend(cluster: str | None) -> Iterator[None]:
    if cluster is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client

        client = Client(cluster, timeout=CONNECT_SECONDS)
    except ImportError as error:
        raise SeedcubeError('cluster= needs Dask. In the Seedcube folder, run: pip install ".[cluster]"') from error
    except (OSError, ValueError) as error:
        raise SeedcubeError(f"No Dask scheduler answers at cluster={cluster}. Check that it is running.") from error
    with client, parallel_config(backend="dask"):
        yield
