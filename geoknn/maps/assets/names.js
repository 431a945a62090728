// Writing the names of areas on a pane.

const MOST_NAMES = 45;
const [LINE, GAP] = [12, 9]; // pixels

/** Name the largest shapes that have room, in white where the map is dark. */
function writeNames(painter, shapes) {
  const { context, metres, margin, width, height } = painter;
  const pane = [margin.x, margin.y, width - margin.x, height - margin.y];
  const roomy = shapes.filter(({ label, size }) => label?.text && size > 24 * metres);
  if (!roomy.length) return;
  const isDark = darkness(context.canvas, width, height);
  const taken = [];
  context.font = '11px -apple-system, "Segoe UI", "Helvetica Neue", Arial, sans-serif';
  Object.assign(context, {
    textAlign: "center",
    textBaseline: "middle",
    lineJoin: "round",
    lineWidth: 2.5,
  });
  for (const shape of roomy.sort((a, b) => b.size - a.size)) {
    const room = (1.1 * shape.size) / metres;
    const { lines, wide } = wrapped(context, shape.label.text, room);
    const [halfWide, halfTall] = [wide / 2 + 4, (lines.length * LINE) / 2 + 5];
    const [x, middle] = anchor(painter, shape, pane);
    const y = shape.label.raised ? middle - halfTall - 1 : middle;
    const box = [x - halfWide, y - halfTall, x + halfWide, y + halfTall];
    const inside = box[0] > pane[0] && box[1] > pane[1] && box[2] < pane[2] && box[3] < pane[3];
    if (wide > room || !inside || taken.some((other) => overlap(other, box))) continue;
    [context.fillStyle, context.strokeStyle] = isDark(x, y)
      ? ["#fff", "#00000048"]
      : ["#1c1c1c", "#ffffff90"];
    lines.forEach((line, i) => {
      const down = y + (i - (lines.length - 1) / 2) * LINE;
      context.strokeText(line, x, down);
      context.fillText(line, x, down);
    });
    if (taken.push(box.map((edge, i) => edge + (i < 2 ? -GAP : GAP))) === MOST_NAMES) break;
  }
}

/** The text on one line if it fits, and otherwise on the two that are narrowest. */
function wrapped(context, text, room) {
  const measured = (lines) => ({
    lines,
    wide: Math.max(...lines.map((line) => context.measureText(line).width)),
  });
  if (measured([text]).wide <= room) return measured([text]);
  const cuts = [...text.matchAll(/[ -]/g)].map(({ index }) => [
    text.slice(0, index + 1).trim(),
    text.slice(index + 1),
  ]);
  return [[text], ...cuts].map(measured).sort((a, b) => a.wide - b.wide)[0];
}

/** The pixel for a name: its usual one, or the middle of the part of its shape that is in view. */
function anchor(painter, shape, pane) {
  const { box, metres } = painter;
  const usual = painter.pixel(shape.label.x, shape.label.y);
  if (overlap([...usual, ...usual], [pane[0] + 40, pane[1] + 15, pane[2] - 40, pane[3] - 15]))
    return usual;
  const edges = [
    ...painter.pixel(shape.box[0], shape.box[1]),
    ...painter.pixel(shape.box[2], shape.box[3]),
  ];
  // A little above the middle, which is where a search puts its marker.
  const [x, y] = [0.5, 0.38].map((share, i) =>
    between(Math.max(edges[i], pane[i]), Math.min(edges[i + 2], pane[i + 2]), share),
  );
  return shapeAt([shape], box[0] + x * metres, box[1] + y * metres) ? [x, y] : usual;
}

/** A function that tells whether what is painted around a pixel is dark. */
function darkness(canvas, width, height) {
  const [columns, rows] = [Math.ceil(width / 16), Math.ceil(height / 16)];
  const small = Object.assign(document.createElement("canvas"), {
    width: columns,
    height: rows,
  }).getContext("2d");
  small.imageSmoothingQuality = "medium";
  small.drawImage(canvas, 0, 0, columns, rows);
  const { data } = small.getImageData(0, 0, columns, rows);
  return (x, y) => {
    const first =
      4 * (Math.floor((y / height) * rows) * columns + Math.floor((x / width) * columns));
    const [red, green, blue, alpha] = data.subarray(first, first + 4);
    return alpha > 200 && 0.3 * red + 0.59 * green + 0.11 * blue < 150;
  };
}
