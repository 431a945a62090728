// Painting one pane. `frame` is what a canvas covers: its box in metres, metres a pixel, and
// the margin of pixels that lies outside the pane.

const NO_DATA = "#d4d4d4";
const SUSPECT = "#c2271a";
const BARE_LAND = "#f6f5f2";
const MOST_ROUND_DOTS = 20000; // squares are quicker, and at that size look the same
const FEW_DOTS = 2000; // a list this short shows at every zoom; a longer one, once it has room

/** A function from a value to its position among a scale's colours, quick for runs of values. */
function shader({ edges }) {
  let shade = 0;
  return (value) => {
    while (shade > 0 && value <= edges[shade]) shade--;
    while (shade < edges.length - 2 && value > edges[shade + 1]) shade++;
    return shade;
  };
}

function colourer(scale) {
  const shade = shader(scale);
  return (value) => (Number.isNaN(value) ? NO_DATA : scale.colours[shade(value)]);
}

class Painter {
  constructor(context, frame, data) {
    Object.assign(this, { context, data, ...frame });
    this.width = Math.round((this.box[2] - this.box[0]) / this.metres);
    this.height = Math.round((this.box[3] - this.box[1]) / this.metres);
  }

  /** Paint a side of the current view, and return whether its dots are shown. */
  paint(side, state) {
    const { view, band } = state;
    const { context, data } = this;
    const [left, pane] = [view.panes[0], view.panes[side]];
    const layer = side === 1 ? state.layer : null;
    const subtract = layer?.name === "difference";
    const showMargins = layer?.name === "uncertainty";
    const scale = layer?.scale ?? view.scale;
    const areas = this.visible(data.shapes[pane.areas] ?? data.areas);
    const land = this.joined(this.visible(data.land));
    context.save();
    context.scale(1 / this.metres, 1 / this.metres);
    context.translate(-this.box[0], -this.box[1]);
    context.lineJoin = "round";
    // Filling the land hides this line everywhere but along the outer edge.
    this.stroke(land, "#8a8a8a", 1.4);
    this.fill(land, BARE_LAND);
    if (pane.fills) this.fills(areas, pane.fills, scale);
    if (pane.hasSurface) {
      const values = showMargins
        ? this.sampled(data.reaches, 3 * band + 2)
        : this.sampled(data.surface, band);
      if (subtract) this.subtract(values, areas, left.fills);
      this.surface(values, view.probability ?? scale, land);
    }
    if (side === 1) this.hatch(this.joined(view.filled.map((index) => data.areas[index])));
    this.lines(areas, pane);
    context.restore();
    const values = showMargins ? view.intervals.margins : pane.values;
    const valueOf = subtract ? (i) => values[i] - left.values[i] : (i) => values[i];
    const hasDots = pane.dots !== null && (side === 0 || state.places);
    const dotted = hasDots && this.dots(pane, valueOf, scale);
    if (side === 1 && data.centres) this.centres(data.centres);
    writeNames(this, this.visible(data.shapes[pane.named]));
    return dotted;
  }

  visible(shapes) {
    return shapes?.filter((shape) => overlap(shape.box, this.box)) ?? [];
  }

  joined(shapes) {
    const path = new Path2D();
    shapes.forEach((shape) => path.addPath(shape.path));
    return path;
  }

  pixel(x, y) {
    return [(x - this.box[0]) / this.metres, (y - this.box[1]) / this.metres];
  }

  fill(path, style) {
    this.context.fillStyle = style;
    this.context.fill(path);
  }

  stroke(path, style, pixels) {
    this.context.strokeStyle = style;
    this.context.lineWidth = pixels * this.metres;
    this.context.stroke(path);
  }

  fills(areas, values, scale) {
    const colour = colourer(scale);
    for (const { path, index, size } of areas) {
      this.fill(path, colour(values[index]));
      // Without this, the land would show through the seams between small areas.
      if (size < 12 * this.metres) this.stroke(path, this.context.fillStyle, 0.5);
    }
  }

  /** A surface at the centre of each pixel. */
  sampled(surface, band) {
    const { box, metres, width, height } = this;
    const values = new Float64Array(width * height).fill(NaN);
    const known = surface.bands[band];
    surface.visit(box, metres, (patch) => {
      const [west, north] = this.pixel(patch.box[0], patch.box[1]).map(Math.round);
      const [east, south] = this.pixel(patch.box[2], patch.box[3]).map(Math.round);
      for (let row = Math.max(north, 0); row < Math.min(south, height); row++) {
        const y = box[1] + (row + 0.5) * metres;
        for (let column = Math.max(west, 0); column < Math.min(east, width); column++) {
          const x = box[0] + (column + 0.5) * metres;
          values[row * width + column] = surface.within(patch, known, x, y);
        }
      }
    });
    return values;
  }

  /** Take from each pixel the value of the area that it is in. */
  subtract(values, areas, fills) {
    const { box, metres, width, height } = this;
    const column = (x) => Math.min(Math.max(Math.round((x - box[0]) / metres), 0), width);
    const published = values.slice();
    for (const area of areas) {
      crossings(area, box[1] + metres / 2, metres, height).forEach((xs, row) => {
        for (let i = 0; i < xs.length; i += 2) {
          const [start, end] = [xs[i], xs[i + 1]].map((x) => row * width + column(x));
          published.fill(fills[area.index], start, end);
        }
      });
    }
    published.forEach((value, i) => (values[i] -= value));
  }

  surface(values, scale, land) {
    const { context, box, metres, width, height } = this;
    const image = new ImageData(width, height);
    const bytes = (colour) =>
      colour
        .padEnd(9, "f")
        .match(/\w\w/g)
        .map((hex) => parseInt(hex, 16));
    const palette = new Uint32Array(
      Uint8Array.from([...scale.colours, NO_DATA].flatMap(bytes)).buffer,
    );
    const [pixels, shade] = [new Uint32Array(image.data.buffer), shader(scale)];
    for (let i = 0; i < values.length; i++) {
      pixels[i] = palette[Number.isNaN(values[i]) ? palette.length - 1 : shade(values[i])];
    }
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    canvas.getContext("2d").putImageData(image, 0, 0);
    context.save();
    context.clip(land);
    context.drawImage(canvas, box[0], box[1], width * metres, height * metres);
    context.restore();
  }

  hatch(path) {
    const { context, box, metres, width, height } = this;
    const lines = new Path2D();
    for (let offset = 0; offset < (width + height) * metres; offset += 6 * metres) {
      lines.moveTo(box[0] + offset, box[1]);
      lines.lineTo(box[0], box[1] + offset);
    }
    context.save();
    context.clip(path);
    this.stroke(lines, "#ffffffb0", 2);
    this.stroke(lines, "#00000080", 0.7);
    context.restore();
  }

  /** Borders fade out where areas are too small for them to be anything but clutter. */
  lines(areas, pane) {
    const { context, data, metres } = this;
    const strength = pane.fills ? 0.8 : data.land === data.areas ? 0.45 : 0;
    for (const { path, size } of strength ? areas : []) {
      context.globalAlpha = strength * Math.min(Math.max((size / metres - 8) / 30, 0), 1);
      if (context.globalAlpha) this.stroke(path, "#fff", 0.8);
    }
    context.globalAlpha = 0.3;
    const bare = !pane.fills && !pane.hasSurface;
    this.stroke(this.joined(this.visible(data.borders ?? (bare ? data.areas : null))), "#222", 0.7);
    context.globalAlpha = 1;
    if (!pane.fills || pane.areas !== null || !data.ellipses) return;
    context.setLineDash([4 * metres, 3 * metres]);
    this.stroke(this.joined(this.visible(data.ellipses)), "#222222b0", 1);
  }

  dots(pane, valueOf, scale) {
    const { context, box, data, width, height } = this;
    const { x, y } = data.dots[pane.dots];
    let shown = [];
    for (let i = 0; i < x.length; i++) {
      if (x[i] > box[0] && x[i] < box[2] && y[i] > box[1] && y[i] < box[3]) shown.push(i);
    }
    const [wide, tall] = data.extent.map((metres) => metres / this.metres);
    const room = Math.sqrt((Math.min(width, wide) * Math.min(height, tall)) / (shown.length + 1));
    const onColour = pane.fills || pane.hasSurface;
    const many = x.length > FEW_DOTS;
    // Over a typical home's surface, dots have news of their own, so they show as soon as they fit.
    const mustWait = pane.isTypical ? room < 6 : room < 4.2 || shown.length > 0.6 * x.length;
    if (onColour && many && mustWait) return false;
    const plain = !pane.values || pane.areShares;
    const takeOver = onColour && many && !pane.isTypical;
    if (takeOver && !plain) {
      // The dots take over from what is under them, which has their own colour.
      context.fillStyle = "#ffffffb8";
      context.fillRect(0, 0, width, height);
    }
    const radius = Math.min(Math.max(room / (takeOver ? 3.6 : 5.5), 1.3), 4.5);
    const colour = plain ? () => "#fff" : colourer(scale);
    const suspects = pane.suspect ? shown.filter((i) => pane.suspect[i]) : [];
    shown = this.uncovered(pane.suspect ? shown.filter((i) => !pane.suspect[i]) : shown, x, y);
    const rim = many && !pane.isTypical ? "#999" : "#333";
    // Rims go under all the dots, so that pale ones show and crowds do not turn grey.
    if (onColour && !many) this.discs(shown, x, y, radius + 2, () => "#fff");
    this.discs(shown, x, y, radius + (many ? 0.4 : 0.9), () => rim);
    this.discs(shown, x, y, radius, (i) => colour(plain || valueOf(i)));
    this.crosses(suspects, x, y, radius + 0.5);
    return true;
  }

  crosses(rows, x, y, arm) {
    const [there, back] = [2 * arm, -2 * arm];
    const strokes = `m${-arm} ${-arm}l${there} ${there}m0 ${back}l${back} ${there}`;
    const path = new Path2D(rows.map((i) => `M${this.pixel(x[i], y[i])}${strokes}`).join(""));
    Object.assign(this.context, { strokeStyle: SUSPECT, lineWidth: 0.4 + arm / 4 });
    this.context.stroke(path);
  }

  /** The rows, less those that a later dot on the same pixel would hide. */
  uncovered(rows, x, y) {
    const topmost = new Int32Array((this.width + 1) * (this.height + 1));
    const cell = (i) => {
      const [left, top] = this.pixel(x[i], y[i]);
      return Math.floor(top) * (this.width + 1) + Math.floor(left);
    };
    for (const i of rows) topmost[cell(i)] = i;
    return rows.filter((i) => topmost[cell(i)] === i);
  }

  discs(rows, x, y, radius, colourOf) {
    const { context } = this;
    for (const i of rows) {
      const [left, top] = this.pixel(x[i], y[i]);
      context.fillStyle = colourOf(i);
      if (rows.length > MOST_ROUND_DOTS) {
        context.fillRect(left - 0.7 * radius, top - 0.7 * radius, 1.4 * radius, 1.4 * radius);
      } else {
        context.beginPath();
        context.arc(left, top, radius, 0, 2 * Math.PI);
        context.fill();
      }
    }
  }

  centres({ x, y }) {
    Object.assign(this.context, { strokeStyle: "#fff", lineWidth: 1 });
    x.forEach((_, i) => {
      const diamond = new Path2D(`M${this.pixel(x[i], y[i])}m0-5 5 5-5 5-5-5z`);
      this.fill(diamond, "#222");
      this.context.stroke(diamond);
    });
  }
}
