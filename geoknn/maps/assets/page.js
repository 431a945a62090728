// Putting the page together.

// Folium's popups and its layer order call on jQuery for these two things alone.
window.$ ??= (html) =>
  html === document
    ? { ready: (act) => act() }
    : document.createRange().createContextualFragment(html).children;

/** Start the page in `root`, and return its left and right maps. `data-drawn` is set when drawn. */
function open(root) {
  const find = (selector) => root.querySelector(selector);
  const data = JSON.parse(find("script").textContent);
  find("h1").textContent = data.title;
  find(".subtitle").textContent = data.subtitle;
  const how = data.comparables && "Click an estimated place for its comparables.";
  find("footer").append(
    element("div", "", [data.notes.join(" "), how && element("span", "how", [` ${how}`])]),
    element("div", "", [data.source && `Source: ${data.source}`]),
  );
  const controls = new Controls(find(".controls"), data);
  showLegend(find(".legend"), data, controls.state());
  const panes = new Panes(root, data);
  unpack(data).then(() => start(root, data, controls, panes));
  return [panes.all[0].map, panes.map];
}

function start(root, data, controls, panes) {
  const find = (selector) => root.querySelector(selector);
  data.shapes = data.shapes.map(shapesOf);
  for (const role in data.roles) data[role] = data.shapes[data.roles[role]];
  data.surface &&= new Surface(data.surface);
  data.reaches &&= new Surface(data.reaches);
  const state = controls.state();
  const baseMap = new BaseMap(panes, data.tiles);
  const readout = new Readout(find(".readout"), panes, data, state, () => fragment.write());
  const fragment = new Fragment(controls, panes, readout);
  const update = () => {
    Object.assign(state, controls.state());
    showLegend(find(".legend"), data, state);
    readout.refresh();
    panes.all.forEach((pane) => pane.show(state));
    baseMap.show(state.tiles);
    fragment.write();
  };
  // A view that a folium layer has set stands, unless the URL has one.
  if (location.hash) fragment.read(update);
  else update();
  controls.onChange(update);
  panes.onSettled(() => fragment.write());
  window.addEventListener("hashchange", () => fragment.read(update));
  offerSearch(find(".search"), data, panes, (match) => readout.keep(goTo(match, panes, readout)));
  root.dataset.drawn = Math.round(performance.now());
}
