// A pane is a Leaflet map with our picture on one canvas.

/** Leaflet's canvas renderer, for its handling of zooms and pixel density, with our painting. */
const Picture = L.Canvas.extend({
  getEvents() {
    // Not "viewreset", which would paint a second time and then shift the canvas by half a pixel.
    return { zoom: this._onZoom, zoomanim: this._onAnimZoom, moveend: this._update };
  },

  _draw() {
    const { min } = this._bounds;
    this._ctx.save();
    this._ctx.translate(min.x, min.y);
    this.options.paint(this._ctx, min.add(this._map.getPixelOrigin()), this._bounds.getSize());
    this._ctx.restore();
  },
});

const PADDING = 0.2; // how far the canvas runs past the pane, for dragging
const [ZOOM_STEP, DEEPEST_ZOOM] = [0.05, 20];
const EQUATOR = 2 * Math.PI * L.Projection.SphericalMercator.R;

class Pane {
  constructor(section, side, data) {
    Object.assign(this, { section, side, data });
    this.frame = section.querySelector(".frame");
    this.map = L.map(section.querySelector(".map"), {
      zoomSnap: ZOOM_STEP,
      maxZoom: DEEPEST_ZOOM,
      trackResize: false,
      zoomControl: false,
      attributionControl: false,
    });
    this.map.createPane("picture");
    const icon = L.divIcon({ className: "spot", iconSize: [14, 14] });
    this.spot = L.marker([0, 0], { icon, interactive: false, keyboard: false, zIndexOffset: 99 });
    this.links = L.layerGroup().addTo(this.map);
  }

  /** Metres a pixel. */
  get metres() {
    return EQUATOR / L.CRS.EPSG3857.scale(this.map.getZoom());
  }

  toPlace(latlng) {
    const { x, y } = L.CRS.EPSG3857.project(latlng);
    return [x - this.data.origin[0], this.data.origin[1] - y];
  }

  toLatLng(x, y) {
    return L.CRS.EPSG3857.unproject(L.point(this.data.origin[0] + x, this.data.origin[1] - y));
  }

  /** Paint `state` now, and again whenever the map moves. */
  show(state) {
    const { heading, dots } = state.view.panes[this.side];
    const title = this.section.querySelector("h2");
    const paint = (context, corner, size) => {
      const { metres, data } = this;
      const { x, y } = corner.multiplyBy(metres);
      const [west, north] = [x - EQUATOR / 2 - data.origin[0], y - EQUATOR / 2 + data.origin[1]];
      const box = [west, north, west + size.x * metres, north + size.y * metres];
      const frame = { box, metres, margin: size.multiplyBy(PADDING / (1 + 2 * PADDING)) };
      if (!size.x || !size.y) return;
      this.dotted = new Painter(context, frame, data).paint(this.side, state);
      const isWaiting = this.side === data.sides.at(-1) && state.places && !this.dotted;
      const waiting = isWaiting && data.dots[dots]?.x.length;
      title.dataset.hint = waiting
        ? `Zoom in to see ${waiting.toLocaleString("en-US")} places`
        : "";
    };
    title.textContent = (this.side === 1 && state.layer?.heading) || heading;
    this.picture?.remove();
    this.picture = new Picture({ pane: "picture", padding: PADDING, paint }).addTo(this.map);
  }
}
