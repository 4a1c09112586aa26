import os
import socket

import pytest

from seedcube import SeedcubeError, extract
from seedcube.simulate.trays import write_trays
from seedcube.tasks import run_tasks


def test_results_come_in_order():
    assert list(run_tasks(abs, range(0, -20, -1), "", jobs=2)) == list(range(20))


def test_a_cluster_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr("seedcube.tasks.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(SeedcubeError, match="No Dask scheduler"):
            list(run_tasks(abs, [1, 2], "", cluster=f"tcp://127.0.0.1:{closed.getsockname()[1]}"))


def test_a_cluster_gives_the_same_seeds_though_a_worker_is_killed(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    write_trays(tmp_path / "trays", classes=2, scans=4, seeds=6, lines=70, samples=96, bands=16)
    monkeypatch.chdir(tmp_path)
    alone = extract("trays", out="alone", jobs=1)

    def die_once(marker):
        """The first worker to reach the end of a scan dies there, with the pixels written and the rest not."""
        import os

        from seedcube.seeds import batch

        def save(*arguments, real=batch.save_part):
            try:
                os.mkdir(marker)
            except FileExistsError:
                return real(*arguments)
            os.kill(os.getpid(), 9)

        batch.save_part = save

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster:
        with distributed.Client(cluster) as client:
            client.run(die_once, str(tmp_path / "killed"))
        shared = extract("trays", out="shared", cluster=cluster.scheduler_address)
    assert (tmp_path / "killed").exists()
    for name in ("seeds.csv", "spectra.csv"):
        assert (shared.folder / name).read_bytes() == (alone.folder / name).read_bytes()
    assert sorted(os.listdir("shared/parts")) == sorted(os.listdir("alone/parts"))
    for path in (alone.folder / "parts").iterdir():
        assert (shared.folder / "parts" / path.name).read_bytes() == path.read_bytes()
