"""The cache of compiled kernels follows their sources, and no state of it stops a run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import geoknn
from geoknn.neighbors._kernels import passes
from geoknn.neighbors._kernels.ahead import compile_passes

# `_convert` takes its sine's series from lanes.py, which numba's own cache would not watch.
JOB = """
import numpy as np
from geoknn.neighbors._kernels.geodesy import earth_centred
print(round(earth_centred(np.array([30.0]), np.zeros(1))[0, 1]))
"""
HALF_THE_RADIUS = round(6378137 / 2, -1)


@pytest.fixture
def run(tmp_path):
    """Runs a kernel from a copy of the package. Gives its result, and whether it compiled."""
    shutil.copytree(
        Path(geoknn.__file__).parent, tmp_path / "geoknn", ignore=shutil.ignore_patterns("__py*")
    )

    def call(before=""):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, "-B", "-c", before + JOB], check=True, **options)
        return round(int(done.stdout), -1), "compiling" in done.stderr

    return call


def test_a_change_to_a_called_kernel_is_compiled(run, tmp_path):
    assert run() == (HALF_THE_RADIUS, True)
    assert run() == (HALF_THE_RADIUS, False)
    source = tmp_path / "geoknn/neighbors/_kernels/lanes.py"
    source.write_text(source.read_text().replace("total = total * x +", "total = total * 0 +"))
    assert run()[0] != HALF_THE_RADIUS
    assert len(list((tmp_path / "cache").rglob("*.kernel"))) == 1


def test_a_damaged_cache_heals(run, tmp_path):
    run()
    (file,) = (tmp_path / "cache").rglob("*.kernel")
    whole = file.read_bytes()
    for damaged in (b"", whole[:5000] + bytes(1000) + whole[6000:]):
        file.write_bytes(damaged)
        assert run() == (HALF_THE_RADIUS, True)
    assert run() == (HALF_THE_RADIUS, False)


def test_a_cache_that_cannot_be_written_is_bypassed(run, tmp_path):
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(full_disk) == (HALF_THE_RADIUS, True)
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    no_folder = "import tempfile, os; tempfile.TemporaryFile = lambda **_: os.rmdir('absent')"
    assert run(no_folder) == (HALF_THE_RADIUS, True)


def test_what_is_compiled_ahead_is_what_the_search_uses():
    places = np.random.default_rng(0).random((30, 2))
    model = geoknn.GeoKNNRegressor(3).fit(places, places[:, 0])
    model.predict(places), model.predict(), geoknn.GeoIndex(places).query(places)
    names = ["fill_means", "fill_lists", "fill_nearest"]
    used = [list(getattr(passes, name).signatures) for name in names]
    compile_passes(names)
    assert all(used)
    assert [getattr(passes, name).signatures for name in names] == used


def test_a_second_process_compiles_a_pass_that_the_first_then_finds(run):
    job = """
from geoknn.neighbors._kernels import ahead, compiling
with ahead.compiling_ahead(["fill_means"]):
    ahead.compile_passes(["fill_means"])
assert not compiling._notice.said
"""
    assert run(job) == (HALF_THE_RADIUS, True)
