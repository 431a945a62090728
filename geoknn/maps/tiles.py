"""Base maps: where their tiles are, and the credit that their providers ask for."""

import html
import re
from typing import Any, NamedTuple

lazy from xyzservices import TileProvider, providers

from geoknn.errors import GeoKNNError, Option, suggestion

DEFAULT_TILES = "Esri.WorldGrayCanvas"

Credit = list[tuple[str, str | None]]
"""Pieces of text, each with the address that it links to, if any."""

_TILES = Option("tiles")
_USUAL_ZOOM = 19
_FIELD = re.compile(r"\{([^{}]*)\}")
_LEAFLET_FIELDS = {"x", "y", "-y", "z", "s", "r"}
_LINK = re.compile(r"""<a\s[^>]*?href=["'](https?://[^"']*)["'][^>]*>(.*?)</a>""")
_ESRI_HOST = re.compile(r"(^|\.)arcgis(online)?\.com$")
_POWERED_BY_ESRI: Credit = [("Powered by ", None), ("Esri", "https://www.esri.com"), (" | ", None)]


class BaseMap(NamedTuple):
    """A tile service. `is_credited` is false if all that is known of its provider is a host."""

    url: str
    zoom: int  # the deepest that it has tiles for
    credit: Credit
    is_credited: bool


def base_map(tiles: Any, credit: str | None = None) -> BaseMap:
    """The service for an xyzservices name or provider, or for a URL.

    >>> base_map("https://a.tile.openstreetmap.org/{z}/{x}/{y}.png").credit[1]
    ('OpenStreetMap', 'https://www.openstreetmap.org/copyright')
    """
    if isinstance(tiles, str) and all(part in tiles for part in ("{z}", "{x}", "y}")):
        url = tiles
        provider = _provider_at(tiles)
    else:
        provider = _provider_called(tiles)
        url = provider.build_url(y="{-y}" if provider.get("tms") else None)
    if unfilled := sorted(set(_FIELD.findall(url)) - _LEAFLET_FIELDS):
        raise GeoKNNError("In {}, put the value of {{{}}} in its place.", _TILES, unfilled[0])
    _refuse_if_unusable(provider)
    # A user name and a password, before the host, are no part of a credit.
    host = re.sub(r"^.*@|:\d+$", "", _bare(url).partition("/")[0]) or "local files"
    pieces = [(credit, None)] if credit else _attribution(provider)
    esri = _POWERED_BY_ESRI if _ESRI_HOST.search(host) else []
    zoom = provider.get("max_zoom", _USUAL_ZOOM)
    return BaseMap(url, zoom, esri + (pieces or [(f"Tiles from {host}", None)]), bool(pieces))


def _provider_called(name: Any) -> Any:
    provider = name
    if not isinstance(name, TileProvider):
        whole = "OpenStreetMap.Mapnik" if str(name).casefold() == "openstreetmap" else str(name)
        try:
            provider = providers.query_name(whole)
        except ValueError:
            message = "{} must be a URL with {{z}}, {{x}} and {{y}}, or a known name, not {!r}. {}"
            hint = suggestion(name, providers.flatten())
            raise GeoKNNError(message, _TILES, name, hint) from None
    if provider.requires_token():
        raise GeoKNNError("{} needs a key. Give its whole URL as {}.", provider.name, _TILES)
    return provider


def _provider_at(url: str) -> Any:
    """The known provider whose tiles a URL is for, or an empty one."""

    def start(provider: Any) -> str:
        filled = _FIELD.sub(lambda field: str(provider.get(field[1], field[0])), provider.url)
        return _bare(filled).partition("{")[0]

    starts = {start(provider): provider for provider in providers.flatten().values()}
    matches = [each for each in starts if "/" in each and _bare(url).startswith(each)]
    return starts[max(matches, key=len)] if matches else {}


def _bare(url: str) -> str:
    """A URL without its scheme, or the letter that picks one of a host's mirrors."""
    return re.sub(r"^\w+://(\{s\}\.|[a-d]\.)?", "", url)


def _refuse_if_unusable(provider: Any) -> None:
    if provider.get("status") == "broken":
        raise GeoKNNError("{} is listed as broken. Choose other {}.", provider.name, _TILES)
    # France's Géoportail names its grids, and "PM" is the pseudo-Mercator.
    grid = str(provider.get("crs") or provider.get("TileMatrixSet") or "EPSG:3857")
    if not grid.startswith(("EPSG:3857", "PM")):
        message = "{} is not in Web Mercator, so it would not line up. Choose other {}."
        raise GeoKNNError(message, provider.name, _TILES)


def _attribution(provider: Any) -> Credit:
    """A provider's credit. Of its markup, only links to web pages are kept."""
    parts = _LINK.split(provider.get("html_attribution") or provider.get("attribution") or "")
    pieces: Credit = [(parts[0], None)]
    for link, text, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        pieces += [(text, html.unescape(link)), (after, None)]
    return [(html.unescape(re.sub("<[^>]*>", "", text)), link) for text, link in pieces if text]
