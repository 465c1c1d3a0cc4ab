"""The same tasks on this machine and on a real Dask cluster, on loopback."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client
from sklearn.pipeline import make_pipeline

from clockbook import load_reads, parallel
from clockbook.datasets.read_simulator import simulate_reads
from clockbook.datasets.studies import load_cohort
from clockbook.errors import InputError
from clockbook.models import MFSS, Rectifier
from clockbook.models.training import Estimators
from clockbook.stats.held_out import evaluate_method
from clockbook.study import SequencingSource, Study


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers with a cache of their own. Gives a client and the workers."""
    folder = tmp_path_factory.mktemp("cluster")
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", folder / "scheduler.json"]
    worker = ["worker", "--no-nanny", "--nthreads", "1"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLOCKBOOK_CACHE", str(folder / "cache"))
        processes = [
            subprocess.Popen([sys.executable, "-m", "dask", *role, *common], cwd=folder)
            for role in (["scheduler", "--port", "0"], worker, worker)
        ]
    try:
        with Client(scheduler_file=folder / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_scores_on_the_cluster_equal_the_local_ones(cluster, tmp_path, monkeypatch):
    client, _ = cluster
    simulate_reads(tmp_path, seed=5, n_blood=4, n_stem_cells=2)
    study = Study(sequencing=[SequencingSource(name="blood", samples=tmp_path / "blood.csv")])
    local = load_reads(study)
    monkeypatch.setenv(parallel.SCHEDULER_VARIABLE, client.scheduler.address)
    remote = load_reads(study)
    assert remote.tracks[0].folder != local.tracks[0].folder
    pd.testing.assert_frame_equal(remote.matrix("pdr"), local.matrix("pdr"), check_exact=True)


def test_permutations_equal_the_local_ones_though_a_worker_is_killed(cluster, monkeypatch):
    client, workers = cluster
    panel = load_cohort("demo")

    def effects():
        method = Estimators({"mine": make_pipeline(Rectifier(), MFSS(800, True))}, panel, 80)
        return evaluate_method(method, panel.samples, n_repeats=1, n_shuffles=9).effects

    local = effects()
    monkeypatch.setenv(parallel.SCHEDULER_VARIABLE, client.scheduler.address)
    with ThreadPoolExecutor() as pool:
        remote = pool.submit(effects)
        while sum(map(bool, client.processing().values())) < 2:
            assert not remote.done(), remote.result()
            time.sleep(0.01)
        workers[0].kill()
        pd.testing.assert_frame_equal(remote.result(timeout=300), local, rtol=1e-9)
    assert len(client.nthreads()) == 1


def test_a_scheduler_that_does_not_answer_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.2)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(InputError, match="No Dask"),
    ):
        parallel.check_scheduler(f"tcp://127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize("workers", ["1", "3"])
def test_results_keep_the_order_of_the_items(monkeypatch, workers):
    monkeypatch.setenv(parallel.WORKERS_VARIABLE, workers)
    assert parallel.map_tasks(abs, range(-5, 0)) == [5, 4, 3, 2, 1]
