// Pointing: the same spot in both panes, the figures there, and an estimate's comparables.

const REACH = 8; // pixels within which a dot is pointed at

const row = (name, value) => element("div", "row", [element("span", "", [name]), element("b", "", [value])]);

/** A value from the surface, without the digits that interpolation cannot vouch for. */
function roughly(value, { edges }) {
  const step = 10 ** Math.floor(Math.log10((edges.at(-1) - edges[0]) / 400));
  return Math.round(value / step) * step;
}

class Readout {
  constructor(box, panes, data, state) {
    Object.assign(this, { box, panes, data, state, pinned: null });
    for (const pane of panes) {
      pane.map.on("mousemove", ({ latlng }) => this.pinned || this.show(this.spotAt(pane, latlng)));
      pane.map.on("mouseout", () => this.show(this.pinned));
      pane.map.on("click", ({ latlng }) => this.click(this.spotAt(pane, latlng)));
      pane.map.on("move", () => this.place());
    }
  }

  /** What is pointed at: {pane, x, y}, with {dots, dot} if it is one of the user's places. */
  spotAt(pane, latlng) {
    const [x, y] = pane.toPlace(latlng);
    const dots = this.data.dots[this.state.view.panes[pane.side].dots];
    const dot = pane.dotted ? dotAt(dots, x, y, REACH * pane.metres) : -1;
    if (dot >= 0) return this.dotSpot(pane, dots, dot);
    return shapeAt(this.data.land, x, y) ? { pane, x, y } : null;
  }

  dotSpot(pane, dots, dot) {
    return { pane, dots, dot, x: dots.x[dot], y: dots.y[dot] };
  }

  /** A click on a dot keeps its read-out, and one elsewhere lets it go. */
  click(spot) {
    this.pinned = spot?.dots && spot.dot !== this.pinned?.dot ? spot : null;
    this.show(spot);
  }

  show(spot) {
    this.spot = spot;
    this.box.hidden = !spot;
    for (const pane of this.panes) {
      pane.links.clearLayers();
      if (spot) pane.spot.setLatLng(pane.toLatLng(spot.x, spot.y)).addTo(pane.map);
      else pane.spot.remove();
    }
    if (!spot) return;
    this.box.replaceChildren(...this.figures(spot), ...this.comparables(spot));
    this.place();
  }

  figures({ x, y, dots, dot }) {
    const { data, state } = this;
    const { panes, scale, doubt, filled, difference } = state.view;
    const area = shapeAt(data.areas, x, y);
    const names = [dots?.names?.[dot], !doubt && area?.name, shapeAt(data.borders, x, y)?.name];
    const onSurface = roughly(data.surface?.at(state.band, x, y), doubt ?? scale);
    const atDot = (pane, values) => (dots && data.dots[pane.dots] === dots ? values?.[dot] : undefined);
    const values = panes.map((pane) => {
      const exact = pane.dotsMeasure ? undefined : atDot(pane, pane.values);
      return exact ?? (pane.fills ? pane.fills[area?.index] ?? NaN : pane.hasSurface ? onSurface : null);
    });
    const share = panes[1].dotsMeasure && atDot(panes[1], panes[1].values);
    const certainty = atDot(panes[1], panes[1].certainties) ?? (doubt && onSurface);
    return [
      ...[...new Set(names)].filter(Boolean).map((name) => element("div", "name", [name])),
      ...panes.map(({ measure }, side) => values[side] !== null && row(measure, written(values[side], scale))),
      state.difference && row("Difference", written(values[1] - values[0], difference)),
      Number.isFinite(share) && row(panes[1].dotsMeasure, written(share, { decimals: 3 })),
      Number.isFinite(certainty) && row("Probability", written(certainty, { decimals: 0, suffix: "%" })),
      filled.includes(area?.index) && element("div", "note", ["Estimated from neighbours"]),
    ].filter(Boolean);
  }

  comparables(spot) {
    const { comparables, dots } = this.data;
    const [left, right] = this.state.view.panes;
    if (!comparables || spot.dots !== dots[right.dots]) return [];
    if (spot !== this.pinned) return [element("div", "note", ["Click for its comparables"])];
    const { x, y, names } = dots[left.dots];
    const first = spot.dot * comparables.most;
    const colour = colourer(this.state.view.scale);
    const rows = [...comparables.rows.subarray(first, first + comparables.most)].flatMap((dot, i) => {
      if (dot < 0) return [];
      const [here, there] = [spot.pane.toLatLng(spot.x, spot.y), spot.pane.toLatLng(x[dot], y[dot])];
      const weight = comparables.weights[first + i];
      for (const { links } of this.panes) {
        const ink = { color: "#111", interactive: false, fillOpacity: 1, className: "comparable" };
        L.polyline([here, there], { ...ink, weight: 0.6 + Math.sqrt(Math.abs(weight)) / 4 }).addTo(links);
        L.circleMarker(there, { ...ink, radius: 5.5, weight: 1.5, fillColor: colour(left.values[dot]) }).addTo(links);
      }
      const metres = here.distanceTo(there);
      const away = metres < 1000 ? `${Math.round(metres)} m` : `${(metres / 1000).toFixed(1)} km`;
      const about = [names?.[dot], away, written(weight, { decimals: 0, suffix: "%" })];
      return row(about.filter(Boolean).join(" · "), written(left.values[dot], this.state.view.scale));
    });
    return [element("div", "comparables", [element("div", "note", ["Top comparables: distance, weight"]), ...rows])];
  }

  /** Put the box beside the spot; a kept one goes in a corner, clear of the comparables. */
  place() {
    const { box, spot } = this;
    if (!spot) return;
    const map = spot.pane.map;
    const [inner, outer] = [map.getContainer(), box.offsetParent].map((each) => each.getBoundingClientRect());
    const { x, y } = map.latLngToContainerPoint(spot.pane.toLatLng(spot.x, spot.y));
    const [width, height, size] = [box.offsetWidth, box.offsetHeight, map.getSize()];
    const beside = (at, length, room) => {
      const start = at + 14 + length > room ? at - 14 - length : at + 14;
      return Math.max(Math.min(start, room - length), 0);
    };
    const cornered = box.querySelector(".comparables");
    box.style.left = `${inner.left - outer.left + (cornered ? 0 : beside(x, width, size.x))}px`;
    box.style.top = `${inner.top - outer.top + (cornered ? 0 : beside(y, height, size.y))}px`;
  }
}
