// How far print.css scales the maps, so that the page fits one sheet.

// The pixels within the margins of both A4 and US Letter.
const PAPER = { portrait: [700, 955], landscape: [960, 695] };
const [HEADING, GUTTER, READOUT] = [30, 16, 375];

/** `readout` is the box of a kept read-out, which is printed under the maps or beside them. */
function sizeForPaper({ root, size: [width, height], all: { length: count } }, readout) {
  root.style.setProperty("--map-width", `${width}px`);
  root.style.setProperty("--map-height", `${height}px`);
  for (const [way, [across, down]] of Object.entries(PAPER)) {
    const words = heightOf(root, root.querySelectorAll("header, footer"), across);
    const isBeside = readout && way === "landscape";
    const under = readout && !isBeside ? heightOf(root, [readout], READOUT) : 0;
    const [wide, tall] = [across - (isBeside ? READOUT : 0), Math.max(down - words - under, 300)];
    const scale = (columns, rows) =>
      Math.min((wide / columns - GUTTER) / width, (tall / rows - HEADING) / height);
    root.style.setProperty(`--${way}-scale`, Math.max(scale(count, 1), scale(1, count)));
  }
}

/** How tall some parts of the page would be at another width, without their controls. */
function heightOf(root, parts, width) {
  const copies = [...parts].map((part) => part.cloneNode(true));
  const trial = element("div", "trial", copies, { width: `${width}px` });
  root.append(trial);
  const { offsetHeight } = trial;
  trial.remove();
  return offsetHeight;
}
