// Putting the page together.

// Folium's popups and its layer order call on jQuery for these two things alone.
window.$ ??= (html) =>
  html === document
    ? { ready: (act) => act() }
    : document.createRange().createContextualFragment(html).children;

/** Start the page in `root`, and return its two Leaflet maps. `data-drawn` is set when it is drawn. */
function open(root) {
  const find = (selector) => root.querySelector(selector);
  const data = JSON.parse(find("script").textContent);
  const state = { band: 0, view: data.views[0], difference: false };
  find("h1").textContent = data.title;
  find(".subtitle").textContent = data.subtitle;
  find(".tiles").checked = data.tiles.shown;
  find(".difference").checked = false;
  find(".difference").parentNode.hidden = !state.view.difference;
  find(".search").hidden = !data.dots.some((dots) => dots.names);
  find(".indicator").hidden = data.views.length < 2;
  find(".indicator").append(...data.views.map(({ name }) => new Option(name)));
  const panes = [...root.querySelectorAll("section")].map(
    (section, side) => new Pane(section, side, data),
  );
  showLegend(find(".legend"), data, state);
  find(".tiles").onchange = () => showBaseMap(root, panes, data);
  showBaseMap(root, panes, data);
  keepInView(panes);
  keepTogether(panes.map(({ map }) => map));
  unpack(data).then(() => draw(root, panes, data, state));
  return panes.map(({ map }) => map);
}

function draw(root, panes, data, state) {
  const find = (selector) => root.querySelector(selector);
  data.shapes = data.shapes.map(shapesOf);
  for (const role in data.roles) data[role] = data.shapes[data.roles[role]];
  data.surface &&= new Surface(data.surface);
  const readout = new Readout(find(".readout"), panes, data, state);
  const update = () => {
    state.band = find(".indicator").selectedIndex;
    state.view = data.views[state.band];
    state.difference = find(".difference").checked;
    showLegend(find(".legend"), data, state);
    panes.forEach((pane) => pane.show(state));
    readout.show(readout.pinned);
  };
  find(".indicator").onchange = find(".difference").onchange = update;
  update();
  const named = panes.findLast(({ side }) => data.dots[state.view.panes[side].dots]?.names);
  const dots = named && data.dots[state.view.panes[named.side].dots];
  offerSearch(find(".search"), dots, (dot) => {
    const zoom = Math.max(named.map.getZoom(), Math.min(named.wholeZoom + 4, 17));
    named.map.setView(named.toLatLng(dots.x[dot], dots.y[dot]), zoom, { animate: false });
    readout.show((readout.pinned = readout.dotSpot(named, dots, dot)));
  });
  root.dataset.drawn = Math.round(performance.now());
}

/** Show all the land, and keep doing so as the page changes size, until the map is moved. */
function keepInView(panes) {
  const { map } = panes[1];
  const view = () => `${map.getCenter()} ${map.getZoom()}`;
  let whole;
  const fit = () => {
    const unmoved = !whole || whole === view();
    panes.forEach((pane) => pane.map.invalidateSize({ animate: false }));
    if (!unmoved) return;
    panes.forEach((pane) => pane.showAll());
    whole = view();
  };
  fit();
  new ResizeObserver(fit).observe(map.getContainer());
}

function showBaseMap(root, panes, { tiles, source, notes, comparables }) {
  const shown = root.querySelector(".tiles").checked;
  panes.forEach((pane) => (shown ? pane.tiles.addTo(pane.map) : pane.tiles.remove()));
  const credits = [
    source && `Source: ${source}`,
    shown && tiles.credit && `Base map: ${tiles.credit}`,
  ];
  const lines = [
    [...notes, comparables && "Click an estimated place for its comparables."].join(" "),
    credits.filter(Boolean).join(" · "),
  ];
  root.querySelector("footer").replaceChildren(...lines.map((line) => element("div", "", [line])));
}
