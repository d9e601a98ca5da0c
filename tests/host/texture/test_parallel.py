import os
import subprocess
import sys
import threading

import pytest
from distributed import Client

from edge.errors import ConfigError, PalpaError
from host_tools import parallel
from host_tools.parallel import parallel_map
from host_tools.texture import workers
from host_tools.texture.extract import extract
from host_tools.texture.settings import Settings
from tests.support.broker import free_port
from tests.support.cluster import dask_cluster
from tests.support.programs import wait_for
from tests.support.scans import save_cohort


@pytest.fixture
def cluster(tmp_path):
    with dask_cluster(tmp_path) as running:
        yield running


def test_a_cluster_gives_the_local_table_even_if_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    monkeypatch.chdir(tmp_path)
    manifest = save_cohort(tmp_path, 40).relative_to(tmp_path)
    extract(manifest, tmp_path / "local.csv", Settings())
    extract(manifest, tmp_path / "cluster.csv", Settings(), scheduler=address)
    assert (tmp_path / "cluster.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()

    def die_at_the_tenth_lesion():
        from host_tools.texture import extract

        read, calls = extract.read_lesion, iter(range(10**6))
        extract.read_lesion = lambda *job: os.kill(pid, 9) if next(calls) == 9 else read(*job)

    pid = workers[0].pid
    with Client(address, set_as_default=False) as client:
        (victim,) = (name for name, number in client.run(os.getpid).items() if number == pid)
        client.run(die_at_the_tenth_lesion, workers=[victim])
    extract(manifest, tmp_path / "killed.csv", Settings(), scheduler=address)
    assert wait_for(workers[0].poll) == -9
    assert (tmp_path / "killed.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()

    looks_like_a_graph = [(len, "abc"), ["x", 1]]
    echoed = parallel_map(lambda item: item, looks_like_a_graph, "", scheduler=address)
    assert list(echoed) == looks_like_a_graph


def test_processes_give_the_same_table(tmp_path, monkeypatch):
    manifest = save_cohort(tmp_path, 6)
    extract(manifest, tmp_path / "serial.csv", Settings(), jobs=1)
    monkeypatch.setattr(workers, "_BRIEF_S", 0)
    extract(manifest, tmp_path / "joblib.csv", Settings(), jobs=2)
    assert (tmp_path / "joblib.csv").read_bytes() == (tmp_path / "serial.csv").read_bytes()


def test_a_task_that_kills_its_worker_does_not_stop_the_others():
    def crash_at_one(number):
        return os._exit(1) if number == 1 else number

    results = parallel_map(crash_at_one, range(4), "", jobs=2, if_fatal=str)
    assert list(results) == [0, "1", 2, 3]
    with pytest.raises(PalpaError, match="killed every worker"):
        list(parallel_map(os._exit, [1, 1], "", jobs=2))


def test_workers_end_with_a_killed_parent():
    script = (
        "import time; from host_tools.parallel import parallel_map\n"
        "naps = parallel_map(time.sleep, [0.01] * 9999, '', jobs=2)\n"
        "for n, _ in enumerate(naps):\n"
        "    if n == 40: print('under way', flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"under way\n"
        parent.kill()
        assert parent.communicate(timeout=60)[0] == b""  # A worker would hold the pipe open.


def test_threads_keep_the_order():
    assert list(parallel_map(abs, range(0, -50, -1), "", jobs=3, threads=True)) == list(range(50))


def test_a_failure_leaves_no_thread_running_and_starts_few_more_tasks():
    threads = []

    def fail_at_three(number):
        threads.append(threading.current_thread())
        return 1 / (number - 3)

    with pytest.raises(ZeroDivisionError):
        list(parallel_map(fail_at_three, range(1000), "", jobs=2, threads=True))
    assert len(threads) < 10
    assert not any(thread.is_alive() for thread in threads)


def test_a_missing_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT_TIMEOUT_S", 0.2)
    with pytest.raises(ConfigError, match="no Dask scheduler answers"):
        list(parallel_map(abs, [1], "", scheduler=f"tcp://127.0.0.1:{free_port()}"))
