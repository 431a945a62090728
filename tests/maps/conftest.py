"""Browsers with no network, and a reader at each."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import Error

from benchmarks.pages import BROWSERS, MAP, offline_browser


def is_outside(url):
    return url.startswith("http") and not url.startswith("http://127.0.0.1:")


def is_fault(note):
    """An error in the console, other than a tile that a test's own server refused."""
    return note.type == "error" and "status of 404" not in note.text


class Reader:
    """One open page, and what a reader can do with it."""

    def __init__(self, tab):
        self.tab, self.faults = tab, []
        self.is_firefox = tab.context.browser.browser_type.name == "firefox"
        tab.on("console", lambda note: is_fault(note) and self.faults.append(note.text))
        tab.on("pageerror", lambda error: self.faults.append(str(error)))
        tab.on("request", lambda ask: is_outside(ask.url) and self.faults.append(ask.url))

    def visit(self, url):
        self.tab.goto("about:blank")
        self.tab.goto(url)
        self.tab.wait_for_selector("[data-drawn]")

    def box(self, selector, nth=0):
        return self.tab.locator(selector).nth(nth).bounding_box()

    def url(self):
        return self.tab.evaluate("location.href")

    def view(self):
        return self.tab.evaluate(f"[{MAP}.getZoom(), {MAP}.getCenter().lng, {MAP}.getCenter().lat]")

    def pixel(self, lon, lat, side=-1):
        box = self.box(".map", side)
        at = self.tab.evaluate(f"{MAP}.latLngToContainerPoint([{lat}, {lon}])")
        return box["x"] + at["x"], box["y"] + at["y"]

    def look_at(self, lon, lat, zoom):
        self.tab.evaluate(f"void {MAP}.setView([{lat}, {lon}], {zoom}, {{animate: false}})")

    def point(self, lon, lat, side=-1):
        self.tab.mouse.move(*self.pixel(lon, lat, side))
        return self.figures()

    def click(self, lon, lat, side=-1):
        self.tab.mouse.click(*self.pixel(lon, lat, side))
        return self.figures()

    def tap(self, x, y):
        """Playwright sends Firefox no touches, so there it is a click."""
        (self.tab.mouse.click if self.is_firefox else self.tab.touchscreen.tap)(x, y)
        self.tab.wait_for_timeout(400)  # Two taps any closer are a double tap.

    def drag(self, x, y, right):
        self.tab.mouse.move(x, y)
        self.tab.mouse.down()
        self.tab.mouse.move(x + right, y, steps=3)
        self.tab.wait_for_timeout(100)  # which leaves it no momentum
        self.tab.mouse.up()

    def print_on_a4(self, path, landscape):
        """Playwright gives Firefox its inches as if they were centimetres."""
        unit = "in" if self.is_firefox else "cm"
        self.tab.pdf(path=path, width=f"21{unit}", height=f"29.7{unit}", landscape=landscape)

    def search(self, query):
        self.tab.fill(".search input", query)
        return self.texts(".matches div")

    def figures(self):
        cells = self.tab.locator(".readout > .row > *").all_text_contents()
        return dict(zip(cells[::2], cells[1::2], strict=True))

    def texts(self, selector):
        return self.tab.locator(selector).all_text_contents()

    def colour(self, lon, lat, side=-1):
        self.tab.mouse.move(0, 0)
        picture = Image.open(io.BytesIO(self.tab.screenshot())).convert("RGB")
        return np.array(picture.getpixel(self.pixel(lon, lat, side))) / 255


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    if BROWSERS[request.param] is None:
        pytest.skip(f"needs {request.param} on PATH")
    with offline_browser(request.param) as browser:
        try:
            browser.new_page().close()
        except Error as error:
            if request.param == "chromium":
                raise
            pytest.skip(
                f"this Playwright cannot drive this Firefox: {error.message.splitlines()[0]}"
            )
        yield browser


@pytest.fixture
def read(browser, tmp_path):
    """Open a page. Any console error or outside request then fails the test."""
    readers = []

    def open_page(page, width=1200, height=760, touch=False):
        size = {"width": width, "height": height}
        reader = Reader(browser.new_page(viewport=size, has_touch=touch))
        readers.append(reader)
        if page is not None:
            page.save(tmp_path / "map.html")
            reader.visit((tmp_path / "map.html").as_uri())
        return reader

    yield open_page
    for reader in readers:
        reader.tab.close()
    assert [fault for reader in readers for fault in reader.faults] == []
