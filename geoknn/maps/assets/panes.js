// The panes as one view: moving together, and fitting the land.

const AT_ONCE = { animate: false };
const CLOSEST_FIT = 17; // the zoom at which a few streets show

class Panes {
  constructor(root, data) {
    Object.assign(this, { root, data, wholeZoom: null });
    const sections = [...root.querySelectorAll("section")];
    sections.forEach((section, side) => data.sides.includes(side) || section.remove());
    this.all = data.sides.map((side) => new Pane(sections[side], side, data));
    this.last = this.all.at(-1);
    this.map = this.last.map;
    L.control.scale({ imperial: false }).addTo(this.all[0].map);
    const reset = button("reset", "", "Show the whole map", () => this.showAll());
    L.DomEvent.disableClickPropagation(reset);
    L.control.zoom({ position: "topright" }).addTo(this.map).getContainer().append(reset);
    this.middle = this.last.toLatLng(...data.extent.map((metres) => metres / 2));
    this.resize();
    if (this.all.length > 1) keepTogether(this.all.map(({ map }) => map));
    new ResizeObserver(() => this.resize()).observe(this.map.getContainer());
  }

  /** Whether the view is the one that the page opens with. */
  get isWhole() {
    const { map } = this;
    if (this.wholeZoom === null) return true;
    const shift = map.project(map.getCenter()).distanceTo(map.project(this.middle));
    return Math.abs(map.getZoom() - this.wholeZoom) < ZOOM_STEP / 2 && shift < 2;
  }

  setView(centre, zoom) {
    this.all.forEach(({ map }) => map.setView(centre, zoom, AT_ONCE));
  }

  showAll() {
    this.setView(this.middle, this.wholeZoom);
  }

  /** Show some places as closely as they allow, clear of the zoom buttons. */
  fit(places) {
    const padding = { paddingTopLeft: [30, 30], paddingBottomRight: [60, 35] };
    const bounds = places.map((place) => this.last.toLatLng(...place));
    const maxZoom = Math.max(CLOSEST_FIT, this.wholeZoom);
    this.map.fitBounds(bounds, { ...padding, ...AT_ONCE, maxZoom });
  }

  /** Follow the page's size. A view of all the land stays one. */
  resize() {
    const { clientWidth, clientHeight } = this.map.getContainer();
    const size = [clientWidth, clientHeight];
    if (`${size}` === `${this.size}`) return;
    const wasWhole = this.isWhole;
    const metres = this.data.extent.map((length, i) => length / Math.max(size[i] - 12, 1));
    const zoom = L.CRS.EPSG3857.zoom(EQUATOR / Math.max(...metres));
    this.size = size;
    this.wholeZoom = Math.min(Math.max(Math.floor(zoom / ZOOM_STEP) * ZOOM_STEP, 0), DEEPEST_ZOOM);
    for (const { map } of this.all) {
      map.invalidateSize(AT_ONCE);
      map.options.minZoom = Math.max(this.wholeZoom - 1, 0);
    }
    if (wasWhole) this.showAll();
    this.onResize?.();
  }

  /** Call `act` once after any run of moves. */
  onSettled(act) {
    let isDue = false;
    this.map.on("moveend", () => {
      if (isDue) return;
      isDue = true;
      queueMicrotask(() => {
        isDue = false;
        act();
      });
    });
  }
}

/** Make each of two maps follow the other. */
function keepTogether(maps) {
  let following = false;
  const follow = (act) => (event) => {
    if (following) return;
    following = true;
    act(event);
    following = false;
  };
  maps.forEach((map, side) => {
    const other = maps[1 - side];
    // During a gesture the other map only slides or scales; painting waits for the end.
    const slide = ({ pinch }) => {
      if (pinch) return other._move(map.getCenter(), map.getZoom(), { pinch });
      if (other.getZoom() !== map.getZoom()) return;
      other._rawPanBy(other._getCenterOffset(map.getCenter()).round());
    };
    const settle = () => other.setView(map.getCenter(), map.getZoom(), { animate: false });
    map.on(
      "move",
      follow((event) => other._animatingZoom || slide(event)),
    );
    map.on(
      "moveend",
      follow(() => other._animatingZoom || settle()),
    );
    map.on(
      "zoomanim",
      follow(({ center, zoom }) => other._animateZoom(center, zoom, true)),
    );
  });
}
