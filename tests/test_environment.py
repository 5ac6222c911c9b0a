"""Hostile surroundings, each in a process of its own."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import head

import nenomimo


def python(*arguments, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout.strip()


@pytest.fixture
def install(tmp_path):
    source = Path(nenomimo.__file__).parent
    return shutil.copytree(
        source, tmp_path / "nenomimo", ignore=shutil.ignore_patterns("__pycache__")
    )


def test_no_small_array_crashes_a_kernel_with_bounds_checks_on():
    assert int(python(Path(__file__).parent / "core/fuzz.py", "400", NUMBA_BOUNDSCHECK=1)) > 150


DENSITY = """if True:
    import numpy
    from nenomimo.core.kernels.jit import announcing_compilation
    from nenomimo.core.tissue.mixture.posterior import ParameterSpace, class_terms
    out, said = numpy.zeros(1), []
    with announcing_compilation(said.append):
        class_terms(ParameterSpace(0, 0.0, 1.0, 1.0, 1.0), numpy.zeros(1), numpy.zeros(4), out)
    print(round(out[0], 2), "compiled" if said else "cached")"""


def test_an_upgrade_that_changes_a_callee(install):
    assert [python("-c", DENSITY, PYTHONPATH=install.parent) for _ in range(2)] == [
        "-0.92 compiled",
        "-0.92 cached",
    ]
    callee = install / "core/tissue/mixture/families.py"
    callee.write_text(callee.read_text().replace("constant - 0.5 * t * t", "constant + 1"))
    assert python("-c", DENSITY, PYTHONPATH=install.parent) == "0.08 compiled"


@pytest.mark.skipif(sys.platform == "win32", reason="the user's cache is not under HOME")
def test_nowhere_to_keep_compiled_code(install):
    blocked = install / "core/tissue/mixture/__pycache__"  # a file in its place stops even root
    blocked.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    assert python("-c", DENSITY, PYTHONPATH=install.parent, **homes) == "-0.92 compiled"


def test_beside_naparis_parallel_code_under_the_workqueue_layer():
    script = """if True:
        import numba, numpy, nenomimo
        from concurrent.futures import ThreadPoolExecutor
        total = numba.njit(parallel=True)(lambda values: values.sum())
        total(numpy.ones(9))
        image = nenomimo.phantom((30, 40, 40)).image
        with ThreadPoolExecutor(3) as pool:
            models = "adaptive", "wscfmm", "fssn"
            runs = [pool.submit(nenomimo.segment, image, model=m, k=3) for m in models]
            while not all(run.done() for run in runs):
                total(numpy.ones(100_000))
        print(numba.threading_layer(), *(run.result().k for run in runs))"""
    assert python("-c", script, NUMBA_THREADING_LAYER="workqueue") == "workqueue 3 3 3"


def test_the_first_run_gives_the_same_bits_as_later_ones(tmp_path):
    script = """if True:
        import nenomimo
        image = nenomimo.phantom((30, 40, 40), contrast="flair", tumour=True).image
        for model in ("adaptive", "msnburr"):
            print(nenomimo.segment(image, model=model, k=6).parameters["mode"].tobytes())"""
    compiled, cached = (python("-c", script, NUMBA_CACHE_DIR=tmp_path) for _ in range(2))
    assert compiled == cached


def test_runs_at_once_give_their_own_labels():
    def run(model):
        return nenomimo.segment(head().image, model=model, k=(3, 4)).labels

    models = ["adaptive", "wscfmm", "msnburr"] * 2
    with ThreadPoolExecutor(len(models)) as pool:
        np.testing.assert_array_equal([*pool.map(run, models)], [*map(run, models)])


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limits")
def test_under_a_memory_cap_a_fit_is_refused_and_the_advice_works():
    script = """if True:
        import resource, numpy, psutil, nenomimo
        small = numpy.random.default_rng(0).integers(1, 99, (32, 32, 32), numpy.uint8)
        nenomimo.segment(small, model="gmm", k=3)
        image = numpy.tile(small, (10, 10, 10))
        cap = psutil.Process().memory_info().data + 450_000_000
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        for model in ("adaptive", "wscfmm", "gmm"):
            try:
                print(nenomimo.segment(image, model=model, k=3).labels.max())
            except ValueError as error:
                print(error)"""
    *refusals, outcome = python("-c", script, NUMBA_NUM_THREADS=2).splitlines()
    assert all("GB of memory" in line and "use gmm" in line for line in refusals)
    assert (len(refusals), outcome) == (2, "3")


def test_past_the_size_limit():
    with pytest.raises(ValueError, match="size limit"):
        nenomimo.segment(np.broadcast_to(np.uint8(1), (2000, 2000, 2000)))
