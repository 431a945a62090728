// What the read-out says of a spot: its names, its figures, and how far to trust them.

const PERCENT = { decimals: 0, suffix: "%" };

/** A line of the read-out. */
function row(className, name, text, unit) {
  const value = element("b", "", [text, unit && element("small", "", [` ${unit}`])]);
  return element("div", `row ${className}`, [element("span", "", [name]), value]);
}

/** One figure, and the digits that it has. Those from a surface are fewer, being interpolated. */
class Figure {
  constructor(measure, value, format, isRough = false) {
    Object.assign(this, { measure, format, isRough, step: 10 ** -format.decimals });
    if (isRough) {
      const power = Math.floor(Math.log10((format.edges.at(-1) - format.edges[0]) / 400));
      this.step = Math.max(this.step, 10 ** power);
    }
    this.exact = value;
    this.value = this.rounded(value);
  }

  rounded(value) {
    return Math.round(value / this.step) * this.step;
  }

  /** Another number, such as an end of its interval, with no more digits than it has. */
  write(value, format = this.format) {
    const decimals = Math.max(-Math.round(Math.log10(this.step)), 0);
    return written(this.rounded(value), { ...format, decimals });
  }

  row(className, name = this.measure, value = this.value, format = this.format) {
    return row(className, name, this.write(value, format), !Number.isNaN(value) && format.unit);
  }
}

class Figures {
  constructor(data, state, spot) {
    Object.assign(this, { data, spot, ...state });
    this.area = shapeAt(data.areas, spot.x, spot.y);
  }

  elements() {
    const { view, layer } = this;
    const [left, right] = view.panes;
    const [before, after] = [this.figure(left), this.figure(right)];
    const share = right.areShares && this.share(right);
    const estimate = share || after;
    const certainty = this.atDot(right, right.certainties) ?? this.probability();
    const hasDifference = layer?.name === "difference";
    const interval = estimate && this.interval(estimate);
    return [
      ...this.names(),
      left.counts && this.count(left),
      before?.row("before"),
      after?.row("estimate"),
      share && share.row("share"),
      ...(interval?.rows ?? []),
      hasDifference && after.row("", "Difference", after.value - before.value, view.difference),
      right.isTypical && !after.isRough && this.onSurface(right)?.row(""),
      Number.isFinite(certainty) && row("", "Probability", written(certainty, PERCENT)),
      interval?.note && note(interval.note),
      view.filled.includes(this.area?.index) && note("Estimated from neighbours"),
      this.atDot(left, left.suspect) && note("Suspect: this value was set aside."),
      this.atDot(right, right.extrapolated) && note("Extrapolated: unlike the known places."),
    ].filter(Boolean);
  }

  /** An outline only says where the spot is, and the figures are not its own. */
  names() {
    const { x, y, dots, dot } = this.spot;
    const own = [dots?.names?.[dot], !this.view.probability && this.area?.name].filter(Boolean);
    const around = shapeAt(this.data.borders, x, y)?.name;
    return [
      ...[...new Set(own)].map((name) => element("div", "name", [name])),
      around && !own.includes(around) && element("div", "within", [`In ${around}`]),
    ];
  }

  /** The spot's entry in a list with one for each of a pane's dots, if it is one of those. */
  atDot(pane, values) {
    const { dots, dot } = this.spot;
    return dots && this.data.dots[pane.dots] === dots ? values?.[dot] : undefined;
  }

  figure(pane) {
    const { data, spot, view } = this;
    const area = pane.areas === null ? this.area : shapeAt(data.shapes[pane.areas], spot.x, spot.y);
    const measure = (!pane.counts && pane.areaMeasures?.[area?.index]) || pane.measure;
    const own = pane.areShares ? undefined : this.atDot(pane, pane.values);
    if (own !== undefined) return new Figure(pane.dotsMeasure ?? measure, own, view.scale);
    if (pane.fills) return new Figure(measure, pane.fills[area?.index] ?? NaN, view.scale);
    return pane.hasSurface ? this.onSurface(pane) : null;
  }

  onSurface(pane) {
    const { data, spot, view, band } = this;
    if (view.probability) return null;
    return new Figure(pane.measure, data.surface.at(band, spot.x, spot.y), view.scale, true);
  }

  probability() {
    return this.view.probability && this.data.surface.at(this.band, this.spot.x, this.spot.y);
  }

  count({ counts, areaMeasures }) {
    const count = counts[this.area?.index] ?? NaN;
    const decimals = Math.abs(count - Math.round(count)) < 1e-4 ? 0 : 3;
    const format = { decimals, prefix: this.view.scale.prefix };
    return new Figure(areaMeasures[this.area?.index] ?? "Published", count, format).row("");
  }

  share(pane) {
    const share = this.atDot(pane, pane.values);
    const format = { decimals: 3, prefix: this.view.scale.prefix };
    return Number.isFinite(share) && new Figure(pane.dotsMeasure, share, format);
  }

  /** The rows for an estimate's interval, and what that is for; or null if it has none. */
  interval(estimate) {
    const { data, spot, band, layer, view } = this;
    const { intervals } = view;
    if (!intervals || (estimate.isRough && !intervals.scale)) return null;
    const [below, above, margin] = [intervals.below, intervals.above, intervals.margins].map(
      (atDots, i) =>
        estimate.isRough ? data.reaches.at(3 * band + i, spot.x, spot.y) : atDots?.[spot.dot],
    );
    const [least, most] = estimate.isRough ? intervals.limits : [];
    const low = Math.max(estimate.exact - below, least ?? -Infinity);
    const high = Math.min(estimate.exact + above, most ?? Infinity);
    if (Number.isNaN(low + high)) return null;
    const text = `${estimate.write(low)} to ${estimate.write(high)}`;
    const hasMargin = layer?.name === "uncertainty";
    return {
      rows: [
        row("interval", intervals.measure, text),
        hasMargin && new Figure("Margin of error", margin, layer.scale, estimate.isRough).row(""),
      ],
      note: intervals.notes[estimate.isRough ? 0 : 1],
    };
  }
}
