"""The size, drawing time and read-out error of each demo page: ``python -m benchmarks.pages``.

With ``--pictures maps``, also the screenshots that the README shows.
"""

import argparse
import io
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright

BROWSERS = {
    "chromium": shutil.which("chromium") or shutil.which("chromium-browser"),
    "firefox": shutil.which("firefox-esr") or shutil.which("firefox"),
}
FORMATS = (".html", ".png", ".svg", ".pdf")
WIDTH = 1280
HEIGHTS = {"paris": 590, "paris_population": 590}
MAP = "window[document.querySelector('main').id]"
POINT_AT_EACH = """([map, places]) => places.map((place) => {
  map.fire("mousemove", { latlng: L.latLng(place) });
  const text = (row) => document.querySelector(`.readout:not([hidden]) .${row} b`)?.textContent;
  return [text("estimate"), ...(text("interval")?.split(" to ") ?? [null, null])];
})"""


@contextmanager
def offline_browser(name="chromium"):
    """Headless Chromium or Firefox, which can resolve no host and so reaches only 127.0.0.1."""
    with sync_playwright() as playwright:
        if name == "chromium":
            flags = [
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--no-proxy-server",
            ]
            yield playwright.chromium.launch(executable_path=BROWSERS[name], args=flags)
        else:
            settings = {
                "network.dns.disabled": True,
                "network.proxy.type": 0,
                # Playwright loses track of a page that Back takes from this cache.
                "browser.sessionhistory.max_total_viewers": 0,
            }
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=BROWSERS[name], firefox_user_prefs=settings
            )


def drawn(browser, path, density=1):
    """A new tab with the page drawn in it, and the seconds from navigation to that."""
    size = {"width": WIDTH, "height": HEIGHTS.get(path.stem, 760)}
    tab = browser.new_page(viewport=size, device_scale_factor=density, offline=True)
    tab.goto(path.as_uri())
    tab.wait_for_selector("[data-drawn]")
    return tab, int(tab.get_attribute("main", "data-drawn")) / 1000


def drawing_time(browser, path):
    """The shortest of three drawings, each in a new tab."""
    times = []
    for _ in range(3):
        tab, seconds = drawn(browser, path)
        tab.close()
        times.append(seconds)
    return min(times)


def save_pictures(browser, path, folder):
    """A screenshot; also one of the streets of Paris, and one of an estimate's comparables."""
    tab, _ = drawn(browser, path, density=1.5)
    save_screenshot(tab, folder / f"{path.stem}.png")
    if path.stem == "paris":
        tab.evaluate(f"void {MAP}.setView([48.8835, 2.365], 14.8, {{animate: false}})")
        tab.screenshot(path=folder / "paris_addresses.jpg", quality=78)
    if path.stem == "california_prices":
        tab.evaluate(f"void {MAP}.fire('click', {{latlng: L.latLng(37.76, -122.2)}})")
        save_screenshot(tab, folder / "california_comparables.png")
    tab.close()


def save_screenshot(tab, path):
    """With six bits a channel, which halves the file and cannot be seen."""
    picture = Image.open(io.BytesIO(tab.screenshot())).convert("RGB")
    picture.point(lambda level: level | 3).save(path, optimize=True)


def read_out_errors(browser, path, picture, count=2000):
    """How far the read-out's estimate and interval are from the model's, over the legend's range.

    The places are in areas drawn at random or, on a map of points, within 500 m of known ones.
    """
    view = picture.views[0]
    if picture.areas:
        shapes = gpd.GeoSeries(picture.areas.geometry, crs=3857)
    else:
        shapes = gpd.GeoSeries.from_xy(*view.left.dots[:2], crs=3857).buffer(500)
    places = shapes.sample(count, replace=True, random_state=0).sample_points(1, rng=0)
    lon, lat = places.to_crs(4326).get_coordinates().to_numpy().T.copy()
    tab, _ = drawn(browser, path)
    if view.right.is_typical:
        tab.uncheck(".places")
    texts = tab.evaluate(POINT_AT_EACH, [tab.evaluate_handle(MAP), np.c_[lat, lon].tolist()])
    tab.close()
    shown = pd.DataFrame(texts).replace({"−": "-", "[$%,+]": ""}, regex=True).astype(float)
    below, above = picture.reaches(lon, lat)[:, :2].T
    true = picture.surface(lon, lat)[:, :1] + np.c_[0 * below, -below, above]
    errors = (shown - true).abs() / view.scale.span
    return errors[0], errors[[1, 2]].max(axis=1)


def megabytes(page, path):
    """Save a page or its figure, and say how large it is."""
    page.save(path)
    return f"{path.stat().st_size / 1e6:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=Path, help="a folder for a screenshot of each page")
    pictures = parser.parse_args().pictures
    from geoknn.errors import withheld_notices
    from geoknn.maps.demo import MAPS

    headings = "Page | Places | MB | Drawn in, s | Estimate's error | Interval's error"
    print(f"| {headings} | PNG, SVG, PDF in MB |")
    print("| --- " * 7 + "|")
    with TemporaryDirectory() as folder, offline_browser() as browser, withheld_notices():
        for draw in MAPS:
            page, path = draw(), Path(folder, f"{draw.__name__}.html")
            html, *figures = (megabytes(page, path.with_suffix(end)) for end in FORMATS)
            errors = read_out_errors(browser, path, page.picture) if page.picture.reaches else ()
            errors = [f"{each.quantile(0.99):.1%}, {each.max():.1%}" for each in errors] or ["", ""]
            seconds = f"{drawing_time(browser, path):.2f}"
            cells = path.stem, f"{page.addresses:,}", html, seconds, *errors, ", ".join(figures)
            print(f"| {' | '.join(cells)} |")
            if pictures:
                save_pictures(browser, path, pictures)


if __name__ == "__main__":
    main()
