// The URL's fragment, which holds what a reader has changed, as numbers alone:
// #view=zoom/lat/lon&place=lat/lon/pane/nth&indicator=1&difference=1

const SAME_SPOT = 0.5; // metres, which six decimals of a degree are well within

class Fragment {
  constructor(controls, panes, readout) {
    Object.assign(this, { controls, panes, readout });
  }

  /** Put the page as the fragment says. What it lacks, or has wrong, is as the page opens. */
  read(update) {
    const { controls, panes, readout } = this;
    const fields = new URLSearchParams(location.hash.slice(1));
    const numbers = (name, count) => {
      const found = fields.get(name)?.split("/").map(parseFloat);
      return found?.length === count && found.every((each) => Math.abs(each) < 1e6) ? found : [];
    };
    const [band] = numbers("indicator", 1);
    controls.indicator.selectedIndex = band in controls.indicator.options ? band : 0;
    for (const box of controls.switches) {
      const [isOn = box.defaultChecked] = numbers(box.className, 1);
      box.checked = Boolean(isOn);
    }
    const [place, view] = [numbers("place", 4), numbers("view", 3)];
    readout.kept = null;
    // The view comes first, so that a base map asks for no tiles of another.
    const look = () => (view.length ? panes.setView(view.slice(1), view[0]) : panes.showAll());
    look();
    update();
    if (!place.length) return;
    readout.keep(this.spotOf(...place));
    if (view.length) look();
  }

  spotOf(lat, lon, side, nth) {
    const pane = this.panes.all.find((each) => each.side === side) ?? this.panes.last;
    const spot = this.readout.spotAt(pane, ...pane.toPlace(L.latLng(lat, lon)), nth && SAME_SPOT);
    return spot?.stack ? { ...spot, dot: spot.stack[nth - 1] ?? spot.dot } : spot;
  }

  write() {
    const { controls, panes } = this;
    const { kept } = this.readout;
    const degrees = ({ lat, lng }) => `${lat.toFixed(6)}/${lng.toFixed(6)}`;
    const nth = kept?.stack ? kept.stack.indexOf(kept.dot) + 1 : 0;
    const band = controls.indicator.selectedIndex;
    const changed = controls.switches.filter((box) => box.checked !== box.defaultChecked);
    const fields = [
      // Without a view, the whole map fits whatever screen the link is opened on.
      !panes.isWhole && `view=${+panes.map.getZoom().toFixed(2)}/${degrees(panes.map.getCenter())}`,
      kept && `place=${degrees(kept.pane.toLatLng(kept.x, kept.y))}/${kept.pane.side}/${nth}`,
      band && `indicator=${band}`,
      ...changed.map((box) => `${box.className}=${+box.checked}`),
    ];
    const url = new URL(location.href);
    url.hash = fields.filter(Boolean).join("&");
    try {
      if (url.href !== location.href) history.replaceState(history.state, "", url);
    } catch {
      // A notebook's frame has no address of its own to change.
    }
  }
}
