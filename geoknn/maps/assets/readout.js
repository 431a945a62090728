// Pointing and clicking: the same spot in both panes, and the box that reads it out.

const REACH = matchMedia("(pointer: coarse)").matches ? 16 : 8; // pixels, to pick a dot

/** A spot is {pane, x, y}. One of the user's places also has {dots, dot, stack}. */
class Readout {
  constructor(box, panes, data, state, onKeep) {
    Object.assign(this, { box, panes, data, state, onKeep, kept: null });
    for (const pane of panes.all) {
      pane.map.on("mousemove", ({ latlng }) => this.hover(pane, latlng));
      pane.map.on("mouseout dragstart", () => this.hover(pane, null));
      pane.map.on("click", ({ latlng }) => this.click(pane, ...pane.toPlace(latlng)));
      pane.map.on("move", () => this.place());
    }
    // A table of comparables stays, so that a reader can go and look at each of them.
    panes.onSettled(() => this.kept && !this.explanation && !this.isInView && this.keep(null));
    panes.onResize = () => sizeForPaper(panes, this.kept && box);
    document.addEventListener("keydown", ({ key }) => key === "Escape" && this.keep(null));
  }

  get isInView() {
    const { pane, x, y } = this.spot;
    return pane.map.getBounds().contains(pane.toLatLng(x, y));
  }

  /** The spot at a place: the topmost dot within `reach` metres, or else the land there. */
  spotAt(pane, x, y, reach) {
    const dots = this.data.dots[this.state.view.panes[pane.side].dots];
    const stack = dots && reach ? dotsAt(dots, x, y, reach) : [];
    const [dot] = stack;
    if (stack.length) return { pane, dots, dot, stack, x: dots.x[dot], y: dots.y[dot] };
    return shapeAt(this.data.land, x, y) ? { pane, x, y } : null;
  }

  hover(pane, latlng) {
    if (this.kept) return;
    const reach = pane.dotted ? REACH * pane.metres : 0;
    this.show(latlng && this.spotAt(pane, ...pane.toPlace(latlng), reach));
  }

  /** A click keeps a spot. More on it go through the places there, and then let go. */
  click(pane, x, y) {
    const { kept, data, state } = this;
    const reach = REACH * pane.metres;
    // An estimate that is still too small to draw can be picked, as the view then goes to it.
    const isExplained = data.comparables && pane.side === 1 && state.places;
    const spot = this.spotAt(pane, x, y, pane.dotted || isExplained ? reach : 0);
    const away = kept && spot?.dots === kept.dots && Math.hypot(spot?.x - kept.x, spot?.y - kept.y);
    if (!Number.isFinite(away) || away > (kept.dots ? 0 : reach)) return this.keep(spot);
    const dot = kept.stack?.[kept.stack.indexOf(kept.dot) + 1];
    this.keep(dot === undefined ? null : { ...spot, dot });
  }

  /** Hold the read-out on a spot, or with null let go. */
  keep(spot) {
    this.kept = spot;
    this.refresh();
    if (this.explanation) this.panes.fit(this.explanation.places);
    if (spot) this.reveal();
    this.onKeep();
  }

  /** Show what is kept, for the current state, and make room for it. */
  refresh() {
    const { box, panes, kept } = this;
    this.show(kept);
    const height = this.isSheet ? box.offsetHeight + 8 : 0;
    // The page grows by a sheet's height, so that the maps above it keep their size.
    panes.root.style.setProperty("--sheet", `${height}px`);
    panes.resize();
    sizeForPaper(panes, kept && box);
  }

  get isSheet() {
    return getComputedStyle(this.box).position === "sticky";
  }

  /** Scroll the page, if need be, until the spot's pane is clear of a sheet. */
  reveal() {
    if (!this.isSheet) return;
    const { top, bottom } = this.spot.pane.section.getBoundingClientRect();
    const hidden = bottom - (window.innerHeight - this.box.offsetHeight);
    window.scrollBy(0, hidden > 0 ? hidden : Math.min(top, 0));
  }

  show(spot) {
    const { box, data, state, kept } = this;
    this.spot = spot;
    this.explanation = kept && Explanation.of(data, state.view, kept);
    for (const pane of this.panes.all) {
      pane.links.clearLayers();
      this.explanation?.link(pane);
      if (spot) pane.spot.setLatLng(pane.toLatLng(spot.x, spot.y)).addTo(pane.map);
      else pane.spot.remove();
    }
    const parts = [
      kept && button("close", "×", "Close", () => this.keep(null)),
      ...(spot ? new Figures(data, state, spot).elements() : []),
      spot?.stack?.length > 1 && this.stackNote(spot),
      ...(this.explanation?.elements() ?? []),
    ];
    box.replaceChildren(...parts.filter(Boolean));
    box.hidden = !box.firstChild;
    box.classList.toggle("kept", Boolean(kept));
    box.classList.toggle("explained", Boolean(this.explanation));
    this.place();
  }

  stackNote(spot) {
    const { stack, dot } = spot;
    const next = () => this.keep({ ...spot, dot: stack[(stack.indexOf(dot) + 1) % stack.length] });
    return element("div", "note", [
      `${stack.indexOf(dot) + 1} of ${stack.length} places here`,
      this.kept && button("next", "Next", "The next place here", next),
    ]);
  }

  /** Put a floating box beside its spot, and hide it while that is dragged out of view. */
  place() {
    const { box, spot } = this;
    Object.assign(box.style, { left: "", top: "", visibility: "" });
    if (box.hidden || getComputedStyle(box).position !== "absolute") return;
    const { map } = spot.pane;
    const [inner, outer] = [map.getContainer(), box.offsetParent].map((each) =>
      each.getBoundingClientRect(),
    );
    const { x, y } = map.latLngToContainerPoint(spot.pane.toLatLng(spot.x, spot.y));
    const beside = (at, length, room) => {
      const start = at + 14 + length > room ? at - 14 - length : at + 14;
      return Math.max(Math.min(start, room - length), 0);
    };
    const clearOfButtons = inner.width - 48;
    Object.assign(box.style, {
      left: `${inner.left - outer.left + beside(x, box.offsetWidth, clearOfButtons)}px`,
      top: `${inner.top - outer.top + beside(y, box.offsetHeight, inner.height)}px`,
      visibility: this.isInView ? "" : "hidden",
    });
  }
}
