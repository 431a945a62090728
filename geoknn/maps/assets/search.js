// Finding a place or an area by its name, as people type addresses.

const MOST_MATCHES = 8;
const LETTERS = { œ: "oe", æ: "ae", ß: "ss", ø: "o", ł: "l", đ: "d" };

/** The words of a text, without case or accents. A number is a word apart from its suffix. */
function wordsOf(text) {
  const bare = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const spelled = bare.replace(/[œæßøłđ]/g, (letter) => LETTERS[letter]);
  return spelled.match(/\d+|[^\d\s\-–'’,.]+/g) ?? [];
}

class NameIndex {
  constructor(names, { forms, articles }) {
    Object.assign(this, { forms: new Map(forms), articles: new Set(articles) });
    this.counts = new Uint16Array(names.length);
    // Each name as its words in both forms, with a space on either side of each.
    this.texts = names.map((name, row) => {
      const words = wordsOf(name);
      this.counts[row] = this.telling(words).length;
      const others = words.map((word) => this.forms.get(word) ?? word);
      return ` ${[...new Set([...words, ...others])].join(" ")} `;
    });
  }

  /** The words less their articles, unless they are all articles. */
  telling(words) {
    const kept = words.filter((word) => !this.articles.has(word));
    return kept.length ? kept : words;
  }

  /**
   * The best rows for a query: the names that hold all its words; or failing those, the longest
   * that it starts with, since a postcode or a town may follow.
   */
  find(query) {
    const words = this.telling(wordsOf(query));
    let rows = words.length ? this.ranked(words, () => true) : [];
    for (let count = words.length - 1; count > 0 && !rows.length; count--) {
      const isWhole = (row, misfit) => !misfit && this.counts[row] === count;
      rows = this.ranked(words.slice(0, count), isWhole);
    }
    return rows.slice(0, MOST_MATCHES);
  }

  /** The rows that hold some words and `pass`: whole words first, then short names. */
  ranked(words, passes) {
    const misfits = words.map((word) => this.misfitOf(word));
    const found = [];
    this.texts.forEach((text, row) => {
      let misfit = 0;
      for (let i = 0; i < misfits.length && misfit < Infinity; i++) misfit += misfits[i](text);
      if (misfit < Infinity && passes(row, misfit))
        found.push([1e6 * misfit + 1000 * this.counts[row] + text.length, row]);
    });
    return found.sort((a, b) => a[0] - b[0]).map(([, row]) => row);
  }

  /** A function that says how loosely a name holds a word: whole, as a start, within, or not. */
  misfitOf(word) {
    const [whole, start] = [` ${this.forms.get(word) ?? word} `, ` ${word}`];
    const mayBeWithin = word.length > 1 && !/\d/.test(word);
    return (text) => {
      if (text.includes(whole)) return 0;
      if (text.includes(start)) return 1;
      return mayBeWithin && text.includes(word) ? 2 : Infinity;
    };
  }
}

/** All that has a name and a place: {name, shape} for an area, and {name, pane, dot} for a dot. */
function findable(data, panes) {
  const shapes = [...new Set([data.areas, data.borders])].flatMap((each) => each ?? []);
  const named = shapes.filter(({ name, rings }) => name && rings.length);
  const entries = named.map((shape) => ({ name: shape.name, shape }));
  const dotsOf = (pane) => data.dots[data.views[0].panes[pane.side].dots];
  // Where both panes have the same places, the last stands for them.
  for (const [dots, pane] of new Map(panes.all.map((pane) => [dotsOf(pane), pane]))) {
    dots?.names?.forEach((name, dot) => {
      if (name && !Number.isNaN(dots.x[dot])) entries.push({ name, pane, dots, dot });
    });
  }
  return entries;
}

function offerSearch(box, data, panes, choose) {
  const [input, list] = [box.querySelector("input"), box.querySelector(".matches")];
  let [entries, index, matches, chosen] = [null, null, [], 0];
  const pick = (entry) => {
    input.value = entry.name;
    input.blur();
    choose(entry);
  };
  const show = () => {
    const items = matches.map((entry, i) => {
      const item = element("div", entry.shape ? "area" : "", [entry.name]);
      item.classList.toggle("chosen", i === chosen);
      item.onmousedown = () => pick(entry);
      return item;
    });
    list.replaceChildren(
      ...(items.length || !input.value.trim() ? items : [element("div", "", ["No match"])]),
    );
  };
  input.oninput = () => {
    entries ??= findable(data, panes);
    index ??= new NameIndex(
      entries.map(({ name }) => name),
      data.words,
    );
    [matches, chosen] = [index.find(input.value).map((row) => entries[row]), 0];
    show();
  };
  input.onkeydown = ({ key }) => {
    if (key === "Escape") input.blur();
    if (!matches.length) return;
    if (key === "Enter") pick(matches[chosen]);
    const move = (key === "ArrowDown") - (key === "ArrowUp");
    chosen = (chosen + matches.length + move) % matches.length;
    show();
  };
}

/** Bring a match into view, and return its spot. */
function goTo({ shape, pane, dots, dot }, panes, readout) {
  if (shape) {
    panes.fit([shape.box.slice(0, 2), shape.box.slice(2)]);
    return readout.spotAt(panes.last, shape.label.x, shape.label.y, 0);
  }
  const zoom = Math.max(panes.map.getZoom(), Math.min(panes.wholeZoom + 4, CLOSEST_FIT));
  panes.setView(pane.toLatLng(dots.x[dot], dots.y[dot]), zoom);
  return { ...readout.spotAt(pane, dots.x[dot], dots.y[dot], SAME_SPOT), dot };
}
