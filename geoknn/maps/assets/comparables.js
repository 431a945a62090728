// An estimate taken apart: the table of its comparables, and lines to them on the map.

const WEIGHT = { decimals: 1, suffix: "%" };

const distance = (metres) =>
  metres < 1000 ? `${Math.round(metres)} m` : `${(metres / 1000).toFixed(1)} km`;

class Explanation {
  /** The explanation of a spot, or null if it has none. */
  static of(data, { panes: [left, right], scale }, { dots, dot, x, y }) {
    const isExplained = data.comparables && dots === data.dots[right.dots];
    if (!isExplained || Number.isNaN(right.values[dot])) return null;
    const { slots, rows, metres, weights, adjusted, contributions } = data.comparables;
    const known = data.dots[left.dots];
    const parts = Array.from({ length: slots }, (_, slot) => {
      const i = dot * slots + slot;
      return {
        rank: slot + 1,
        name: known.names?.[rows[i]],
        place: [known.x[rows[i]], known.y[rows[i]]],
        value: left.values[rows[i]],
        metres: metres[i],
        weight: weights[i],
        adjusted: adjusted?.[i],
        contribution: contributions[i],
      };
    });
    const [others, correction] = parts.splice(-2);
    const listed = parts.filter(({ value }) => value !== undefined);
    const whole = { place: [x, y], estimate: right.values[dot], isAdjusted: Boolean(adjusted) };
    return Object.assign(new Explanation(), { ...whole, listed, others, correction, scale });
  }

  get places() {
    return [this.place, ...this.listed.map(({ place }) => place)];
  }

  elements() {
    const { listed, others, correction, isAdjusted } = this;
    const amount = (value) => (Number.isFinite(value) ? written(value, this.scale) : "");
    const line = (className, cells, tag = "td") =>
      element(
        "tr",
        className,
        cells.map((cell) => element(tag, "", [cell])),
      );
    const sums = ({ adjusted, weight, contribution }) => [
      ...(isAdjusted ? [amount(adjusted)] : []),
      Number.isFinite(weight) ? written(weight, WEIGHT) : "",
      amount(contribution),
    ];
    const headed = (className, heading, part) => {
      const made = line(className, [heading, ...(part ? sums(part) : [])]);
      made.firstChild.colSpan = part ? 3 : 5 + isAdjusted;
      return made;
    };
    const headings = ["", "Away", "Value", ...(isAdjusted ? ["Adjusted"] : []), "Weight", "Adds"];
    const lines = [
      line("", headings, "th"),
      ...listed.flatMap((part) => [
        part.name && headed("called", part.name),
        line("part", [`${part.rank}`, distance(part.metres), amount(part.value), ...sums(part)]),
      ]),
      Number.isFinite(others.weight) && headed("part", "The others", others),
      headed("part", "Correction", correction),
      headed("total", "Estimate", { weight: 100, contribution: this.estimate }),
    ];
    const value = isAdjusted ? "its value, adjusted to this place’s attributes" : "its value";
    const hasNegative = [...listed, others].some(({ weight }) => weight < 0);
    return [
      element("table", "comparables", lines),
      note(`Each comparable adds its weight times ${value}.`),
      hasNegative && note("A negative weight lets an estimate lie beyond its comparables."),
    ];
  }

  /** Draw a line to each comparable, and number it as in the table. */
  link(pane) {
    const here = pane.toLatLng(...this.place);
    const bySpot = new Map();
    for (const { place, rank, weight } of this.listed) {
      const ink = { color: "#111", weight: 0.6 + Math.sqrt(Math.abs(weight)) / 4 };
      const options = { ...ink, interactive: false, className: "comparable" };
      L.polyline([here, pane.toLatLng(...place)], options).addTo(pane.links);
      if (!bySpot.has(`${place}`)) bySpot.set(`${place}`, { place, ranks: [] });
      bySpot.get(`${place}`).ranks.push(rank);
    }
    for (const { place, ranks } of bySpot.values()) {
      const html = element("span", "", [ranks.join(", ")]);
      // On the place itself, the numbers stand clear of its ring.
      const iconAnchor = [0, `${place}` === `${this.place}` ? 17 : 0];
      const icon = L.divIcon({ className: "rank", html, iconSize: [0, 0], iconAnchor });
      const options = { icon, interactive: false, keyboard: false };
      L.marker(pane.toLatLng(...place), options).addTo(pane.links);
    }
  }
}
