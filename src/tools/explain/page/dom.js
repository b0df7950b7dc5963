/* Builds elements and formats numbers. Strings become text nodes, never markup, so a model's names are safe here. */

function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else made.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child || child === 0) made.append(child);
  return made;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const span = (classes, ...children) => html("span", { class: classes }, ...children);
const byId = (id) => document.getElementById(id);
const section = (title, ...children) => html("section", {}, html("h3", {}, title), ...children);
const pane = (title, note, body, ...controls) =>
  html("div", { class: "pane" }, html("h2", {}, title, span("faint", note), controls), body);
const sheet = (...children) => html("div", { class: "scroller sheet" }, ...children);

/* A column is [heading, class]; a row is {cells, attributes}. */
function table(columns, rows) {
  const line = (tag, cells, attributes = {}) =>
    html("tr", attributes, cells.map((cell, i) => html(tag, { class: columns[i][1] ?? "" }, cell)));
  const headings = columns.map(([heading]) => heading);
  const head = headings.some(Boolean) && line("th", headings);
  return html("table", {}, head, rows.map((row) => line("td", row.cells, row.attributes)));
}

const bar = (fraction, family = "") => span(`bar ${family}`, html("span", { style: `width:${100 * fraction}%` }));

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const largest = (items, measure) => items.reduce((most, item) => Math.max(most, measure(item)), 0);

function scaled(number, base, units) {
  let power = 0;
  for (; number >= 999.5 && power < units.length - 1; power++) number /= base;
  return `${Number(number.toPrecision(3))} ${units[power]}`.trim();
}

const bytesText = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const amountText = (amount, unit = "") => scaled(amount, 1000, ["", "k", "M", "G", "T"].map((prefix) => prefix + unit));
const secondsText = (seconds) => scaled(seconds * 1e6, 1000, ["\u00b5s", "ms", "s"]);
const percentText = (fraction) => `${(100 * fraction).toFixed(fraction < 0.1 ? 1 : 0)}%`;
const countText = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const remarksText = (...remarks) => remarks.filter(Boolean).join(" \u00b7 ");
