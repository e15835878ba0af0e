"""Our threads beside OpenMP's, and the end of a library's threads. Each script needs a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

NETWORK = "tilewright network 1\nx = input shape=64x65536\ny = exp(x)\noutput y\n"
PRELUDE = """
import ctypes, os, threading, time
import numpy as np
import tilewright
from tilewright import _core

x = np.zeros((64, 65536), np.float32)

def threads():
    return set(map(int, os.listdir("/proc/self/task")))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "a.network").write_text(NETWORK)

    def run(script, **variables):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", **variables}
        status = subprocess.call(command, cwd=tmp_path, env=environment, timeout=600)
        assert status == 0

    return run


@pytest.fixture
def libgomp():
    """GCC's own, which PyPI's PyTorch uses. In a conda environment that name may stand for LLVM's."""
    path = Path(subprocess.check_output(["cc", "-print-file-name=libgomp.so.1"], text=True).strip())
    if not path.is_absolute():
        pytest.skip("needs GCC's OpenMP")
    return str(path)


def test_a_job_with_few_tasks_keeps_all_of_openmps_threads(run, libgomp):
    script = f"""
        openmp = ctypes.CDLL({libgomp!r})
        assert _core.adopt_openmp_of({libgomp!r})
        idle = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
        openmp.GOMP_parallel(idle, None, 0, 0)
        team = threads()
        assert len(team) >= 6
        for tasks in range(1, 7):
            assert _core.fingerprint(x.ctypes.data, x.nbytes, (tasks, True)) == _core.fingerprint(
                x.ctypes.data, x.nbytes, (1, False)
            )
            openmp.GOMP_parallel(idle, None, 0, 0)
            assert threads() == team, f"{{tasks}} tasks made OpenMP start {{len(threads() - team)}} threads"
    """
    run(script, OMP_NUM_THREADS="6", OMP_WAIT_POLICY="passive")


def test_a_thread_that_openmp_pins_still_generates_and_runs_on_all_cpus(run, libgomp, tmp_path):
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    compiler = tmp_path / "noting-cc"
    compiler.write_text(f'#!/bin/sh\nenv -u OMP_NUM_THREADS nproc >> "{tmp_path}/cpus"\nexec cc "$@"\n')
    compiler.chmod(0o700)
    script = f"""
        usable = _core.usable_cpus()
        ctypes.CDLL({libgomp!r}, os.RTLD_GLOBAL)
        pinned = os.sched_getaffinity(0)
        assert len(pinned) == 1 and _core.usable_cpus() == usable
        before = threads()
        network = tilewright.load("a.network", cores=2)
        network(x)
        assert os.sched_getaffinity(0) == pinned
        assert [os.sched_getaffinity(helper) for helper in threads() - before] == [{cpus}]
    """
    variables = {"CC": str(compiler), "TILEWRIGHT_CACHE_DIR": str(tmp_path / "cache")}
    run(script, OMP_PROC_BIND="true", OMP_PLACES="threads", TILEWRIGHT_NUM_THREADS="2", **variables)
    assert set((tmp_path / "cpus").read_text().split()) == {str(len(cpus))}


MAKERS = {
    "network": "tilewright.load('a.network', cores=2)",
    "kernel": "tilewright.compile('pad input=64x65536 padding=1,0 mode=replicate', cores=2)",
}


@pytest.mark.parametrize("maker", MAKERS.values(), ids=MAKERS)
def test_a_library_goes_with_its_last_user(run, maker):
    script = f"""
        import gc
        gc.disable()
        own = threads()

        def libraries():
            names = ("libnetwork.so", "libkernel.so", ".tilewright-cached")
            return [line for line in open("/proc/self/maps") if any(name in line for name in names)]

        def assert_all_gone():
            assert not libraries()
            for _ in range(1000):  # The system lists a thread for a moment after it was joined.
                if threads() <= own:
                    return
                time.sleep(0.01)
            raise AssertionError("threads are left")

        # The later two may come from one file in the cache.
        first, second, third = ({maker} for _ in range(3))
        wanted = first(x)
        assert (second(x) == wanted).all() and libraries() and threads() > own
        del first, second
        assert (third(x) == wanted).all()

        if (child := os.fork()) == 0:
            own = threads()
            assert (third(x) == wanted).all()
            del third
            assert_all_gone()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0

        results = []
        caller = threading.Thread(target=lambda held: results.extend(map(held, [x] * 3)), args=[third])
        caller.start()
        del third
        caller.join()
        assert len(results) == 3 and all((result == wanted).all() for result in results)
        assert_all_gone()

        # The interpreter ends in the middle of a call.
        def call_forever(held):
            while True:
                held(x)
                has_called.set()

        has_called = threading.Event()
        threading.Thread(target=call_forever, args=[{maker}], daemon=True).start()
        has_called.wait()
    """
    run(script, TILEWRIGHT_NUM_THREADS="3")
