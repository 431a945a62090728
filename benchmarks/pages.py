"""The size and drawing time of each demo page: ``python -m benchmarks.pages``.

With ``--pictures maps``, also the screenshots that the README shows.
"""

import argparse
import io
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.kernel_cache import use_fresh_kernel_cache

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
WIDTH = 1280
HEIGHTS = {"paris": 590, "paris_population": 590}


@contextmanager
def offline_browser():
    """Headless Chromium that can resolve no host."""
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def drawn(browser, path, density=1):
    """A new tab with the page drawn in it, and the seconds from navigation to that."""
    size = {"width": WIDTH, "height": HEIGHTS.get(path.stem, 860)}
    tab = browser.new_page(viewport=size, device_scale_factor=density, offline=True)
    tab.goto(path.as_uri())
    tab.wait_for_selector("[data-drawn]")
    return tab, int(tab.get_attribute("main", "data-drawn")) / 1000


def best_time(browser, path):
    """The shortest of three drawings, each in a new tab."""
    times = []
    for _ in range(3):
        tab, seconds = drawn(browser, path)
        tab.close()
        times.append(seconds)
    return min(times)


def save_picture(browser, path, folder):
    """A screenshot, with a palette of 256 colours to keep it small."""
    tab, _ = drawn(browser, path, density=1.5)
    picture = Image.open(io.BytesIO(tab.screenshot())).convert("RGB")
    picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=4)
    picture.save(folder / f"{path.stem}.png", optimize=True)
    tab.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=Path, help="a folder for a screenshot of each page")
    pictures = parser.parse_args().pictures
    use_fresh_kernel_cache()
    from geoknn.maps.demo import write_demo

    with TemporaryDirectory() as folder, offline_browser() as browser:
        index = write_demo(folder, full=True, report=lambda line: None)
        print("| Page | MB | Drawn in, s |\n| --- | --- | --- |")
        for path in sorted(set(index.parent.glob("*.html")) - {index}):
            megabytes = path.stat().st_size / 1e6
            print(f"| {path.stem} | {megabytes:.2f} | {best_time(browser, path):.2f} |")
            if pictures:
                save_picture(browser, path, pictures)


if __name__ == "__main__":
    main()
