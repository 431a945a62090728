"""Every option of a map, from the command line."""

from dataclasses import fields

import numpy as np
import pytest
from map_examples import sales, strip

import geoknn
from geoknn.cli import run
from geoknn.cli.flags import flag
from geoknn.maps.options import MapOptions
from geoknn.maps.page import Page

SMOOTH = "smooth areas.geojson --value value"
PREDICT = "predict sales.csv --value price"
LABEL = "label sales.csv --label side"


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    """Runs a command with --map, and gives the picture that it would have saved."""
    monkeypatch.chdir(tmp_path)
    homes, prices = sales()
    homes["side"] = np.where(homes.lon < 2.05, "west", "east")
    homes.loc[0, "side"] = "stray"
    homes["block"] = np.where(homes.index % 3, "01", "02")
    geoknn.write(homes.assign(price=prices * np.where(homes.block == "02", 2, 1)), "sales.csv")
    geoknn.write(geoknn.read("sales.csv")[:3], "some.csv")
    geoknn.write(strip(np.arange(12.0) ** 2), "areas.geojson")
    pages = []
    monkeypatch.setattr(Page, "save", lambda page, _: pages.append(page))

    def draw(line):
        assert run(f"{line} --map map.html".split()) == 0
        return pages.pop().picture

    return draw


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("smooth", {"top", "typical"}),
        ("predict", set()),
        ("label", {"units", "scheme", "value_range", "interval", "top"}),
    ],
)
def test_a_command_has_a_flag_for_each_option_that_its_map_uses(capsys, command, unused):
    with pytest.raises(SystemExit):
        run([command, "--help"])
    words = capsys.readouterr().out.replace(",", " ").split()
    assert {each.name for each in fields(MapOptions) if flag(each.name) not in words} == unused


@pytest.mark.parametrize("line", [SMOOTH, PREDICT])
def test_an_interval_and_a_name_need_no_other_output(drawn, line):
    (view,) = drawn(f"{line} --interval 0.5 --value-name Cost --panes right").views
    assert (view.name, view.intervals.measure) == ("Cost", "50% interval")


def test_top_needs_no_file_of_comparables(drawn):
    assert np.isfinite(drawn(f"{PREDICT} --top 2").comparables.rows).sum(axis=1).max() == 2


def test_a_typical_home_may_have_a_code_that_looks_like_a_number(drawn):
    line = f"{PREDICT} --attributes floor_area,block --no-points --typical floor_area=50,block="
    usual, dear = (drawn(line + block) for block in ("01", "02"))
    assert dear.views[0].right.notes == ["A typical home has floor area 50, block 02."]
    middle = np.array([2.05]), np.array([48.05])
    assert dear.surface(*middle) / usual.surface(*middle) == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("model", ["knn -k 1", "centroid"])
def test_a_map_labels_the_fitted_rows_among_the_places_as_the_output_does(drawn, model):
    (view,) = drawn(f"{LABEL} --model {model} --at some.csv -o out.csv").views
    shown = [view.scale.labels[int(code)] for code in view.right.values]
    assert shown == geoknn.read("out.csv").side_estimate.tolist()
    assert shown[0] != "stray"
