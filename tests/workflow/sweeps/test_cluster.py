"""A real scheduler and two workers on loopback, each in a folder of its own."""

import json
import signal
import subprocess

import psutil
import pytest

pytest.importorskip("distributed", reason="the cluster extra is not installed")

SCHEDULER = """
import asyncio, distributed
async def main():
    async with distributed.Scheduler(
        host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0",
        scheduler_file="scheduler.json",
    ) as scheduler:
        await scheduler.finished()
asyncio.run(main())
"""
WORKER = """
import asyncio, distributed, pathlib, sys
async def main():
    async with distributed.Worker(
        sys.argv[1], host="127.0.0.1", nthreads=1, local_directory=".",
        dashboard=False, dashboard_address="127.0.0.1:0",
    ) as worker:
        pathlib.Path("ready").touch()
        await worker.finished()
asyncio.run(main())
"""


@pytest.fixture
def cluster(bench, tmp_path_factory):
    # Idle Dask processes otherwise spend a tenth of a core on watching themselves.
    bench.environment |= {
        "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    }
    home = tmp_path_factory.mktemp("scheduler")
    scheduler = bench.start("-c", SCHEDULER, cwd=home, stderr=subprocess.DEVNULL)
    file = home / "scheduler.json"
    bench.wait_for(lambda: file.exists() and file.read_text().endswith("\n}"), "the scheduler")
    address = json.loads(file.read_text())["address"]
    homes = [tmp_path_factory.mktemp("worker") for _ in range(2)]
    workers = [bench.start("-c", WORKER, address, cwd=h, stderr=subprocess.DEVNULL) for h in homes]
    bench.wait_for(lambda: all((home / "ready").exists() for home in homes), "the workers")
    return scheduler, {worker.pid: worker for worker in workers}, address, file


def test_the_numbers_are_those_of_a_local_sweep_and_a_lost_worker_loses_nothing(bench, cluster):
    _, workers, address, _ = cluster
    (bench.folder / "near.txt").write_text("near")
    far = bench.folder / "far.txt"
    far.write_text("far")
    grid = ("--grid", f"data=near.txt,{far}", "seed=1")
    bench.hold(1)
    process = bench.start_sweep(*grid, "--scheduler", address)
    bench.wait_for_kernel(1, count=2)
    kernels = [psutil.Process(pid) for pid in bench.kernels()]
    assert {kernel.ppid() for kernel in kernels} == set(workers)
    # The files were sent: the workers cannot be reading the client's copies.
    for path in (far, bench.folder / "near.txt"):
        path.rename(path.with_suffix(".hidden"))
    workers[kernels[0].ppid()].kill()
    bench.wait_for(lambda: kernels[0].pid not in bench.live_kernels(), "the orphan to end")
    bench.release()
    bench.finish(process)
    assert [row["text"] for row in bench.rows()] == ["near", "far"]
    assert len(bench.kernels()) == 3
    assert not bench.live_kernels()

    for path in bench.folder.glob("*.hidden"):
        path.rename(path.with_suffix(".txt"))
    bench.finish(bench.start_sweep(*grid, "--jobs", 1, output="local"))
    assert bench.rows("local") == bench.rows("out")


def test_resumes_after_ctrl_c_a_kill_and_a_lost_scheduler(bench, cluster):
    scheduler, _, _, scheduler_file = cluster
    arguments = ("--grid", "seed=0,1", "--jobs", 1)
    bench.hold(1)
    for attempt, fault in enumerate(("ctrl-c", "kill", "scheduler"), start=1):
        process = bench.start_sweep(*arguments, "--scheduler", scheduler_file)
        bench.wait_for_kernel(1, count=attempt)
        if fault == "ctrl-c":
            process.send_signal(signal.SIGINT)
            bench.finish(process, status=130)
        elif fault == "kill":
            process.kill()
        else:
            scheduler.kill()
            assert "scheduler was lost" in bench.finish(process, status=1)[1]
        bench.wait_for(lambda: not bench.live_kernels(), f"the kernel to end after the {fault}")
        assert bench.statuses() == ["ok", "pending"]

    bench.release()
    bench.finish(bench.start_sweep(*arguments))
    assert bench.statuses() == ["ok", "ok"]
    assert len(bench.kernels(0)) == 1
