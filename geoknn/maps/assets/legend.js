// The legend.

function swatch(text, className, background = "") {
  return element("span", "swatch", [element("i", className, [], { background }), text]);
}

function ramp({ colours, ticks }) {
  const end = (i) => `${(100 * i) / colours.length}%`;
  const stops = colours.map((colour, i) => `${colour} ${end(i)} ${end(i + 1)}`);
  const marks = ticks.flatMap(([at, text]) => [
    element("i", "", [], { left: `${100 * at}%` }),
    element("span", at < 0.02 ? "first" : at > 0.98 ? "last" : "", [text], {
      left: `${100 * at}%`,
    }),
  ]);
  const backgroundImage = `linear-gradient(to right, ${stops})`;
  return [element("div", "ramp", [], { backgroundImage }), element("div", "ticks", marks)];
}

function key(scale, title, className = "") {
  const { caption, labels, colours, listed } = scale;
  if (labels.length && !listed)
    return element("div", "swatches", [`${labels.length} labels; colours repeat`]);
  const swatches = labels.map((label, i) => swatch(label, "", colours[i]));
  const body = labels.length ? [element("div", "swatches", swatches)] : ramp(scale);
  return element("div", `key ${labels.length ? "labels" : className}`, [
    element("div", "caption", caption === title ? [] : [caption]),
    ...body,
  ]);
}

function showLegend(legend, data, { view, layer }) {
  const hasLeft = data.sides.includes(0);
  const symbols = [
    view.hasGaps && swatch("No data", "", NO_DATA),
    view.filled.length && swatch("Estimated from neighbours", "filled"),
    hasLeft && view.panes[0].suspect && swatch("Suspect, set aside", "suspect"),
    data.centres && swatch("Centre", "centre"),
    data.roles.ellipses !== null && swatch("80% ellipse", "ellipse"),
  ].filter(Boolean);
  const parts = [
    (hasLeft || !layer) && key(view.scale, data.title),
    layer && key(layer.scale),
    view.probability && key(view.probability, null, "probability"),
    symbols.length && element("div", "swatches", symbols),
  ];
  legend.replaceChildren(...parts.filter(Boolean));
}
