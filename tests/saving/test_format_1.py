"""Files that were saved in format 1 open in every release, and give the results that they gave.

Never write format_1/ again. If a test here fails, mend the code, or migrate in `read_record`.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved_cases import results

import geoknn
from geoknn.cli import run
from geoknn.saving.models import _CLASSES

FOLDER = Path(__file__).with_name("format_1")
FILES = sorted(FOLDER.glob("*.geoknn"))
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))

pytestmark = pytest.mark.filterwarnings("ignore::geoknn.errors.GeoKNNWarning")


def assert_holds(table, expected):
    """A later release may add columns."""
    table = table.rename(columns=str)
    for name, values in expected.items():
        if pd.api.types.is_float_dtype(table[name]):
            # Looser than a new process needs, since processors round differently.
            np.testing.assert_allclose(
                table[name], np.array(values, float), 1e-7, 1e-9, err_msg=name
            )
        else:
            assert [None if pd.isna(each) else str(each) for each in table[name]] == values


def test_there_is_a_file_of_each_kind():
    assert {type(geoknn.load(file)).__name__ for file in FILES} == set(_CLASSES.values())


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_results_are_as_they_were(file):
    places = pd.read_csv(FOLDER / "places.csv", parse_dates=["date"])
    found = results(geoknn.load(file), places)
    for part, expected in EXPECTED[file.stem].items():
        assert_holds(found[part], expected)


def test_a_commands_file_reads_a_batch_as_it_did(tmp_path):
    files = [
        FOLDER / "from_a_command.geoknn",
        "--at",
        FOLDER / "batch.csv",
        "-o",
        tmp_path / "a.csv",
    ]
    assert run(["apply", *map(str, files)]) == 0
    assert_holds(pd.read_csv(tmp_path / "a.csv"), EXPECTED["batch"])
