// The page's data: unpacking it, and finding what lies at a place.
// Places are in Web Mercator metres, east and south of the land's north-west corner.

/** Replace each packed array within `node` by its content, and return `node`. */
async function unpack(node) {
  if (node === null || typeof node !== "object") return node;
  if (node.deflated !== undefined) return inflate(node);
  const nested = Object.keys(node).filter((key) => typeof node[key] === "object");
  await Promise.all(nested.map(async (key) => (node[key] = await unpack(node[key]))));
  return node;
}

async function inflate({ deflated, width, step, gap }) {
  const text = atob(deflated);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  if (!width) return new Response(stream).json();
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = bytes.length / width;
  const values = new Float64Array(count);
  for (let i = 0, total = 0; i < count; i++) {
    let folded = 0;
    for (let plane = width - 1; plane >= 0; plane--)
      folded = folded * 256 + bytes[plane * count + i];
    total += bytes[i] & 1 ? -(folded + 1) / 2 : folded / 2;
    values[i] = total ? (total + gap) * step : NaN;
  }
  return values;
}

/** Polygons as {index, name, size, label, rings, box, path}. */
function shapesOf({ count, x, y, ringEnds, ringOwners, sizes, names, labels }) {
  const shapes = Array.from({ length: count }, (_, index) => ({
    index,
    name: names?.[index],
    size: sizes[index],
    label: labels && {
      x: labels.x[index],
      y: labels.y[index],
      text: labels.texts[index],
      raised: labels.raised,
    },
    rings: [],
    box: [Infinity, Infinity, -Infinity, -Infinity],
    path: new Path2D(),
  }));
  ringEnds.forEach((end, ring) => {
    const start = ringEnds[ring - 1] ?? 0;
    const { rings, box, path } = shapes[ringOwners[ring]];
    rings.push([x.subarray(start, end), y.subarray(start, end)]);
    path.moveTo(x[start], y[start]);
    for (let i = start + 1; i < end; i++) {
      path.lineTo(x[i], y[i]);
      box[0] = Math.min(box[0], x[i]);
      box[1] = Math.min(box[1], y[i]);
      box[2] = Math.max(box[2], x[i]);
      box[3] = Math.max(box[3], y[i]);
    }
  });
  return shapes;
}

const overlap = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];

/** For each line y = top + row × step, the sorted x at which it crosses a shape's edges. */
function crossings(shape, top, step, rows) {
  const found = new Map();
  for (const [x, y] of shape.rings) {
    for (let i = 1; i < x.length; i++) {
      const first = Math.max(Math.ceil((Math.min(y[i - 1], y[i]) - top) / step), 0);
      const end = Math.min(Math.ceil((Math.max(y[i - 1], y[i]) - top) / step), rows);
      for (let row = first; row < end; row++) {
        if (!found.has(row)) found.set(row, []);
        const along = (top + row * step - y[i]) / (y[i - 1] - y[i]);
        found.get(row).push(x[i] + along * (x[i - 1] - x[i]));
      }
    }
  }
  found.forEach((xs) => xs.sort((a, b) => a - b));
  return found;
}

/** The topmost shape that holds a place. */
function shapeAt(shapes, x, y) {
  const holds = (shape) =>
    crossings(shape, y, 1, 1)
      .get(0)
      ?.filter((at) => at < x).length % 2;
  return shapes?.findLast((shape) => overlap(shape.box, [x, y, x, y]) && holds(shape));
}

/** The dots on the spot that is nearest to a place and within reach, topmost first. */
function dotsAt(dots, x, y, reach) {
  let nearest = [];
  for (let i = dots.x.length - 1, least = reach ** 2; i >= 0; i--) {
    const squared = (dots.x[i] - x) ** 2 + (dots.y[i] - y) ** 2;
    if (squared < least) [nearest, least] = [[i], squared];
    else if (squared === least) nearest.push(i);
  }
  return nearest;
}

/** Estimates held in a quadtree of small grids. */
class Surface {
  constructor({ size, cells, keys: [levels, columns, rows], bands }) {
    const key = (level, column, row) => `${level} ${column} ${row}`;
    const patches = new Map();
    Object.assign(this, { cells, bands, roots: [] });
    levels.forEach((level, i) => {
      const side = size / 2 ** level;
      const [x, y] = [columns[i] * side, rows[i] * side];
      const patch = {
        box: [x, y, x + side, y + side],
        side,
        first: i * (cells + 1) ** 2,
        parts: [],
      };
      patches.set(key(level, columns[i], rows[i]), patch);
      (patches.get(key(level - 1, columns[i] >> 1, rows[i] >> 1))?.parts ?? this.roots).push(patch);
    });
  }

  /** Call `use` on the patches in a box, as fine as cells of side `cell` need. */
  visit(box, cell, use, patches = this.roots) {
    for (const patch of patches) {
      if (!overlap(patch.box, box)) continue;
      const finer = patch.parts.length && patch.side / this.cells > cell;
      if (!finer || patch.parts.length < 4) use(patch);
      if (finer) this.visit(box, cell, use, patch.parts);
    }
  }

  within(patch, values, x, y) {
    const cells = this.cells;
    const u = ((x - patch.box[0]) / patch.side) * cells;
    const v = ((y - patch.box[1]) / patch.side) * cells;
    const column = Math.min(u | 0, cells - 1);
    const row = Math.min(v | 0, cells - 1);
    const upper = patch.first + row * (cells + 1) + column;
    const lower = upper + cells + 1;
    const above = between(values[upper], values[upper + 1], u - column);
    return between(above, between(values[lower], values[lower + 1], u - column), v - row);
  }

  at(band, x, y) {
    let value = NaN;
    this.visit([x, y, x, y], 0, (patch) => (value = this.within(patch, this.bands[band], x, y)));
    return value;
  }
}

/** Linear interpolation, which beside a gap takes the nearer end. */
function between(a, b, share) {
  const value = a + (b - a) * share;
  return Number.isNaN(value) ? (share < 0.5 ? a : b) : value;
}
