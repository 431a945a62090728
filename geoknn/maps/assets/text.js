// Making elements, and writing numbers.

/** An element. Text among the children stays text, and false or missing ones are left out. */
function element(tag, className, children = [], style = {}) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  Object.assign(made.style, style);
  return made;
}

function button(className, text, title, onclick) {
  const made = Object.assign(element("button", className, [text]), { title, onclick });
  made.setAttribute("aria-label", title);
  return made;
}

const note = (text) => element("div", "note", [text]);

function written(value, { labels = [], decimals, prefix = "", suffix = "", signed }) {
  if (Number.isNaN(value)) return "No data";
  if (labels.length) return labels[value];
  const places = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const digits = Math.abs(value).toLocaleString("en-US", places);
  const sign = !/[1-9]/.test(digits) ? "" : value < 0 ? "−" : signed ? "+" : "";
  return sign + prefix + digits + suffix;
}
