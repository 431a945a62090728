"""The examples in the README and the manual run, and their links lead somewhere."""

import json
import re
import shlex
from pathlib import Path

import pytest

import geoknn
from geoknn.cli import run
from geoknn.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("*/*.md")])
PAGES = [page for page in PAGES if not page.parent.name.startswith(".")]

pytestmark = pytest.mark.filterwarnings("ignore::geoknn.errors.GeoKNNWarning")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def with_blocks(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(ROOT / "data")


@with_blocks("python")
def test_python_examples_run(page):
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


@with_blocks("sh")
def test_commands_parse_and_those_on_the_bundled_data_run(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for words in (shlex.split(line, comments=True) for line in lines if line.startswith("geoknn ")):
        args = build_parser().parse_args(words[1:])
        if getattr(args, "file", "").startswith("data/"):
            assert run(words[1:]) == 0


def test_the_notebook_ends_in_a_map():
    cells = json.loads((ROOT / "docs/paris.ipynb").read_text("utf-8"))["cells"]
    *earlier, last = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    names = {}
    exec("\n".join(earlier), names)
    assert "<iframe" in eval(last, names)._repr_html_()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_every_public_name_loads_and_is_in_the_reference():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    for name in geoknn.__all__:
        assert getattr(geoknn, name).__doc__
        assert f"`{name}" in reference
