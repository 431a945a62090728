"""A file that is not a whole model of a known format is refused, with the cause."""

import io
import json
import pickle
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

import geoknn
from geoknn import GeoKNNError


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "model.geoknn"
    geoknn.GeoKNNRegressor(1).fit([[2.35, 48.86], [4.84, 45.76]], [10, 5]).save(path)
    return path


def repack(file, changes, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | changes
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)


def with_contents(file, **changes):
    with zipfile.ZipFile(file) as archive:
        repack(file, {"model.json": json.dumps(json.loads(archive.read("model.json")) | changes)})


def as_npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def test_a_file_that_was_zipped_again_opens(file):
    repack(file, {})
    assert geoknn.load(file).predict([[2.3, 48.8]]) == 10


def test_a_newer_format_asks_for_an_upgrade(file):
    with_contents(file, format=2, rows={"$something_new": 1})
    with pytest.raises(GeoKNNError, match=r"model.geoknn: It is in format 2, .* Upgrade geoknn"):
        geoknn.load(file)


@pytest.mark.parametrize("content", [b"", b"lon,lat\n1,2\n", pickle.dumps(print)])
def test_other_files_are_foreign(file, content):
    file.write_bytes(content)
    with pytest.raises(GeoKNNError, match="not a saved geoknn model"):
        geoknn.load(file)


@pytest.mark.parametrize("contents", [None, "[]", '{"format": "layers-model", "kind": 1}'])
def test_other_zips_are_foreign(file, contents):
    repack(file, {"model.json": contents})
    with pytest.raises(GeoKNNError, match="not a saved geoknn model"):
        geoknn.load(file)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(GeoKNNError, match=r"none\.geoknn: There is no such file"):
        geoknn.load(tmp_path / "none.geoknn")


def test_a_file_cut_anywhere_is_refused(file):
    whole = file.read_bytes()
    for size in range(2, len(whole), 97):
        file.write_bytes(whole[:size])
        with pytest.raises(GeoKNNError, match="cut short"):
            geoknn.load(file)


def test_a_changed_byte_is_refused_or_changes_nothing(file):
    whole, refused = file.read_bytes(), 0
    for at in range(0, len(whole), 13):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :])
        try:
            assert geoknn.load(file).predict([[2.3, 48.8], [4.8, 45]]).tolist() == [10, 5]
        except GeoKNNError:
            refused += 1
    assert refused > len(whole) / 13 / 2


@pytest.mark.parametrize(
    "changes",
    [
        {"rows/latitude.npy": None},
        {"rows/latitude.npy": as_npy(np.zeros(1))},
        {"rows/latitude.npy": as_npy(np.array([print, print]))},
        {
            "rows/latitude.npy": as_npy(np.zeros(2)).replace(
                b"(2,), }" + b" " * 11, b"(999999999999,), }"
            )
        },
        {"learned/fitted_rows/position.npy": as_npy(np.array([0, 9]))},
        {"model.json": "[" * 100_000},
    ],
)
def test_parts_that_do_not_fit_are_damage(file, changes):
    repack(file, changes)
    with pytest.raises(GeoKNNError, match="damaged"):
        geoknn.load(file)


@pytest.mark.parametrize("member", ["model.json", "rows/latitude.npy"])
@pytest.mark.parametrize("declared", [None, 500])
def test_a_bomb_is_refused_without_being_unpacked(file, member, declared):
    size = 50_000_000
    repack(file, {member: as_npy(np.zeros(size // 8))[:size]})
    if declared:
        file.write_bytes(
            file.read_bytes().replace(*(struct.pack("<I", n) for n in (size, declared)))
        )
    tracemalloc.start()
    with pytest.raises(GeoKNNError, match="damaged" if declared else "would unpack to"):
        geoknn.load(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 20
