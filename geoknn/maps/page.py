"""The folium object that every map is."""

import html
import json
import re
from base64 import b64encode
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import folium
import numpy as np
from folium.template import Template
lazy from xstatic.pkg.leaflet import BASE_DIR

from geoknn.io.outputs import check_outputs, replacing
from geoknn.io.paths import extension
from geoknn.maps.options import MAP_EXTENSIONS, PLOT_EXTENSIONS
from geoknn.maps.payload import payload
from geoknn.maps.picture import Picture
lazy from geoknn.maps.figure import save_figure

_SCRIPTS = (
    *("data", "text", "paint", "names", "pane", "panes", "print", "basemap", "legend"),
    *("figures", "comparables", "readout", "search", "controls", "fragment", "page"),
)


class Page(folium.Map):
    """Two panes that move together, in one file that needs no network.

    It shows in Jupyter. Folium layers added to it go on the right pane, and those added to
    `left_pane` on the left one. A pane that is alone takes both.

    Attributes
    ----------
    addresses : int, how many of your places the page holds.
    """

    _template = Template(
        """{% macro script(this, kwargs) %}
        var [{{ this.left_pane.get_name() }}, {{ this.get_name() }}] =
            geoknn.open(document.getElementById("{{ this.get_name() }}"));
        {% endmacro %}"""
    )

    def __init__(self, picture: Picture) -> None:
        super().__init__(tiles=None)
        self.default_js = []
        self.default_css = []
        self.picture = picture = picture.as_shown()
        self.addresses = sum(int(np.isfinite(dots.x).sum()) for dots in picture.dots)
        self.left_pane = folium.MacroElement().add_to(self)
        figure: Any = self.get_root()
        figure.title = html.escape(picture.title)
        figure.height = "720"

    def render(self, **kwargs: Any) -> None:  # type: ignore[override]
        """Put the page into its folium figure."""
        figure: Any = self.get_root()
        figure.header.add_child(_Verbatim(_head()), name="geoknn")
        figure.html.add_child(_Verbatim(self._body), name=self.get_name())
        super().render(**kwargs)

    def save(self, outfile: Any, close_file: bool = True, **kwargs: Any) -> None:
        """Write the page, or a plain figure if the name ends in .png, .svg or .pdf.

        Parameters
        ----------
        outfile : str, Path or file
            Where to write. Any earlier file stays whole until the new one is complete.
        close_file : bool, default True
            Whether to close an open file afterwards.
        **kwargs
            Passed on to folium.

        Examples
        --------
        >>> from tempfile import mkdtemp
        >>> from geoknn import compare_map, datasets
        >>> compare_map(datasets.load_paris(), "population_change").save(Path(mkdtemp(), "a.html"))
        """
        if not isinstance(outfile, str | Path):
            super().save(outfile, close_file, **kwargs)
            return
        check_outputs([(outfile, MAP_EXTENSIONS)])
        with replacing(outfile) as draft:
            if extension(outfile) in PLOT_EXTENSIONS:
                save_figure(self.picture, draft)
            else:
                super().save(draft, **kwargs)

    @cached_property
    def _body(self) -> str:
        return asset("page.html").format(id=self.get_name(), payload=payload(self.picture))


class _Verbatim(folium.Element):
    """Text that folium does not run through Jinja, which would evaluate users' braces."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text

    def render(self, **kwargs: Any) -> str:
        return self.text


def asset(name: str) -> str:
    """The text of a file in assets/."""
    return (files("geoknn.maps.assets") / name).read_text(encoding="utf-8")


@cache
def _head() -> str:
    def image(name: str) -> str:
        return "data:image/png;base64," + b64encode(Path(BASE_DIR, name).read_bytes()).decode()

    style, script = (Path(BASE_DIR, f"leaflet.{end}").read_text("utf-8") for end in ("css", "js"))
    style = re.sub(r"images/[\w-]+\.png", lambda found: image(found[0]), style)
    marker = image("images/marker-icon-2x.png")
    shadow = image("images/marker-shadow.png")
    icons = {"iconUrl": marker, "iconRetinaUrl": marker, "shadowUrl": shadow}
    return asset("head.html").format(
        style=style + asset("page.css") + asset("print.css"),
        leaflet=script.partition("//# sourceMappingURL")[0],
        icons=json.dumps(icons),
        scripts="\n".join(asset(f"{name}.js") for name in _SCRIPTS),
    )
