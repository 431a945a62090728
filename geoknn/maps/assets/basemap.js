// The base map: its tiles, its provider's credit, and word of tiles that fail.

class BaseMap {
  constructor(panes, { url, zoom, credit }) {
    this.panes = panes;
    this.layers = panes.all.map(() =>
      L.tileLayer(url, { maxNativeZoom: zoom, maxZoom: DEEPEST_ZOOM }),
    );
    const link = (text, href) =>
      Object.assign(element("a", "", [text]), { href, target: "_blank", rel: "noreferrer" });
    const pieces = credit.map(([text, href]) => (href ? link(text, href) : text));
    this.credit = element("div", "credit", pieces);
    this.failure = element("div", "failure");
    this.failure.setAttribute("role", "alert");
    this.layers[0].on("load", () => this.reportFailures());
  }

  show(isShown) {
    const { all, last } = this.panes;
    this.layers.forEach((layer, i) => (isShown ? layer.addTo(all[i].map) : layer.remove()));
    if (isShown) last.frame.append(this.credit);
    else [this.credit, this.failure].forEach((each) => each.remove());
  }

  reportFailures() {
    const tiles = [...this.layers[0].getContainer().querySelectorAll(".leaflet-tile")];
    const failed = tiles.filter((tile) => tile.complete && !tile.naturalWidth).length;
    const what = failed < tiles.length ? "Part of the base map" : "The base map";
    this.failure.textContent = `${what} could not be loaded.`;
    if (failed) this.panes.all[0].frame.append(this.failure);
    else this.failure.remove();
  }
}
