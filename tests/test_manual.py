"""The examples in the README and the manual run, and their links lead somewhere."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import geoknn
from geoknn.cli import run
from geoknn.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("*/*.md")])
PAGES = [page for page in PAGES if not page.parent.name.startswith(".")]
TUTORIALS = [page for page in PAGES if page.name.startswith("tutorial-")]
# The files that a tutorial's reader fetches, and their folders in GEOKNN_DATA.
PUBLISHED = {
    "iris_75.shp": "paris",
    "BASE_TD_FILO_IRIS_2021_DEC.csv": "paris",
    "adresses-75.csv.gz": "downloads",
    "paris_2025_raw.csv": "sales",
}
DECIMAL = re.compile(r"-?[\d,]+\.\d+|\d{1,3}(,\d{3})+")

pytestmark = pytest.mark.filterwarnings("ignore::geoknn.errors.GeoKNNWarning")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def with_blocks(language):
    pages = [page for page in PAGES if blocks(page, language) and page not in TUTORIALS]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def commands(script):
    """The arguments of each geoknn command in a shell script."""
    lines = script.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("geoknn ")]


def starts_like(printed, shown):
    """Whether a printed line begins with the words shown. Measurements may differ by 1%."""

    def word(text):
        return float(text.replace(",", "")) if DECIMAL.fullmatch(text) else text

    expected = [
        pytest.approx(each, rel=0.01) if isinstance(each, float) else each
        for each in map(word, shown.split())
    ]
    return list(map(word, printed.split()))[: len(expected)] == expected


def assert_printed(shown, printed):
    for wanted in shown.splitlines():
        assert any(starts_like(line, wanted) for line in printed.splitlines()), (wanted, printed)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(ROOT / "data")


@with_blocks("python")
def test_python_examples_run(page, capsys):
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})
    if page == ROOT / "README.md":
        assert_printed(*blocks(page, "text"), capsys.readouterr().out)


@with_blocks("sh")
def test_commands_parse_and_those_on_the_bundled_data_run(page):
    for words in commands("".join(blocks(page, "sh"))):
        args = build_parser().parse_args(words)
        if getattr(args, "file", "").startswith("data/"):
            assert run(words) == 0


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.name)
def test_a_tutorial_runs_and_prints_what_it_shows(page, request, capsys):
    """Without GEOKNN_DATA, it is checked as far as the first file that is not bundled."""
    names, printed = {}, ""
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        if language == "text":
            assert_printed(text, printed)
            continue
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            (words,) = commands(text)
            for name in PUBLISHED.keys() & set(words):
                folder = request.getfixturevalue("data") / PUBLISHED[name]
                for file in folder.glob(f"{Path(name).stem}.*"):
                    shutil.copyfile(file, file.name)
            assert run(words) == 0
            if "--map" in words:
                assert Path(words[words.index("--map") + 1]).stat().st_size
        printed = "".join(capsys.readouterr())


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
