// Figures as words. Text is only ever set as textContent: it may come from the wire.
export const byId = (id) => document.getElementById(id);
export const number = (value, digits = 0, unit = "") =>
  value == null ? "–" : value.toLocaleString("en", { maximumFractionDigits: digits }) + unit;
export const share = (value) =>
  value ? `1 in ${number(+(1 / value).toPrecision(2), 1)}` : value === 0 ? "none" : "–";
export const size = (bytes) => (bytes < 1e6 ? number(bytes / 1e3, 0, " kB") : number(bytes / 1e6, 1, " MB"));
export const utc = (seconds, end = 19) => new Date(1000 * seconds).toISOString().slice(11, end);
export const duration = (s) =>
  s < 120 ? `${number(s)} s` : s < 7200 ? `${number(s / 60)} min` : `${number(s / 3600, 1)} h`;

export function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

// What the reader has selected stays as it is, so that it can be copied.
export const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

export function setText(node, text) {
  if (node.textContent !== text && !isSelected(node)) node.textContent = text;
}

// Gives a list one child for each [tag, text, class], and keeps the children that it has.
export function setChildren(parent, children) {
  while (parent.children.length > children.length) parent.lastChild.remove();
  children.forEach(([tag, text, className = ""], i) => {
    const child = parent.children[i] ?? parent.appendChild(element(tag));
    child.className = className;
    setText(child, text);
  });
}
