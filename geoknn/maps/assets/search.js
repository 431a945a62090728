// Finding a place by name.

const MOST_MATCHES = 8;

/** Text without its case and accents, with a space before each word. */
function plain(text) {
  const bare = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const spelled = bare.replace(
    /[œæßøłđ]/g,
    (letter) => ({ œ: "oe", æ: "ae", ß: "ss", ø: "o", ł: "l", đ: "d" })[letter],
  );
  return ` ${spelled.replace(/[\s\-–'’,.]+/g, " ").trim()} `;
}

/** The rows whose names hold every word of the query: whole words first, then short names. */
function matching(names, query) {
  const words = plain(query).trim().split(" ");
  const found = [];
  names.forEach((name, row) => {
    if (!words.every((word) => name.includes(word))) return;
    const inexact = words.reduce(
      (sum, word) => sum + !name.includes(` ${word}`) + !name.includes(` ${word} `),
      0,
    );
    found.push([1000 * inexact + name.length, row]);
  });
  return found
    .sort((a, b) => a[0] - b[0])
    .slice(0, MOST_MATCHES)
    .map(([, row]) => row);
}

function offerSearch(box, dots, choose) {
  const [input, list] = [box.querySelector("input"), box.querySelector(".matches")];
  let [names, rows, chosen] = [null, [], 0];
  const pick = (row) => {
    input.value = dots.names[row];
    input.blur();
    choose(row);
  };
  const show = () => {
    const items = rows.map((row, i) => {
      const item = element("div", i === chosen ? "chosen" : "", [dots.names[row]]);
      item.onmousedown = () => pick(row);
      return item;
    });
    list.replaceChildren(
      ...(items.length || !input.value.trim() ? items : [element("div", "", ["No match"])]),
    );
  };
  input.oninput = () => {
    names ??= dots.names.map((name, row) => (Number.isNaN(dots.x[row]) ? "" : plain(name)));
    [rows, chosen] = [input.value.trim() ? matching(names, input.value) : [], 0];
    show();
  };
  input.onkeydown = ({ key }) => {
    if (!rows.length) return;
    if (key === "Enter") pick(rows[chosen]);
    chosen = (chosen + rows.length + (key === "ArrowDown") - (key === "ArrowUp")) % rows.length;
    show();
  };
}
