// The report reads without this. It adds sorting, filtering, links that save figures, and a choice of what to print.
"use strict";

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

const collator = new Intl.Collator("en", { numeric: true });

function sortKey(cell) {
  if ("order" in cell.dataset) return Number(cell.dataset.order);
  const text = cell.textContent.trim();
  // Thousands separators would split a number in two.
  return text === "–" || text === "" ? null : text.replace(/(\d),(?=\d{3})/g, "$1");
}

function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
}

function addSorting(table, rows) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = element("button", { type: "button" });
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      // Up, down, and back to the report's own order.
      const next = { ascending: "descending", descending: null }[heading.getAttribute("aria-sort")];
      const order = next === undefined ? "ascending" : next;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      const keyed = rows.map((row) => [sortKey(row.cells[column]), row]);
      if (order) {
        heading.setAttribute("aria-sort", order);
        keyed.sort(([a], [b]) => compare(a, b, order === "ascending" ? 1 : -1));
      }
      table.tBodies[0].append(...keyed.map(([, row]) => row));
      table.parentElement.scrollTop = 0;
    });
  });
}

// Letters that no accent can be taken from, as they are typed without their own key.
const PLAIN = { ß: "ss", ø: "o", ł: "l", đ: "d", æ: "ae", œ: "oe", ı: "i" };

function folded(text) {
  const bare = text.toLowerCase().normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return bare.replace(/./g, (letter) => PLAIN[letter] ?? letter).replace(/\s+/g, " ").trim();
}

function hasWhole(text, words) {
  const literal = words.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`(?<![\\p{L}\\p{N}.])${literal}(?![\\p{L}\\p{N}]|\\.\\d)`, "u").test(text);
}

// The strictest reading of the query that finds a row: a name's whole words, a part of a name, or words anywhere.
function matches(query, names, texts) {
  // "agree" must not find "disagree", nor 7 find 0.75.
  const has = (text, word) => (/^(agree|\d+)$/.test(word) ? hasWhole(text, word) : text.includes(word));
  const readings = [
    () => names.map((name) => hasWhole(name, query)),
    () => names.map((name) => query !== "agree" && name.includes(query)),
  ];
  const byName = query && readings.map((reading) => reading()).find((found) => found.includes(true));
  if (byName) return byName;
  // In "ward 100" the number belongs to the name, and must not be found in another column.
  const named = [...query.matchAll(/(\S+) \d+(?!\S)/g)];
  const keepsNames = (name) => named.every(([pair, word]) => !hasWhole(name, word) || hasWhole(name, pair));
  return texts.map((text, row) => keepsNames(names[row]) && query.split(" ").every((word) => has(text, word)));
}

function addFilter(box, rows) {
  const input = element("input", { type: "search", placeholder: "Filter the rows" });
  const count = element("output");
  const names = rows.map((row) => folded(row.cells[0].textContent));
  const texts = rows.map((row) => folded([...row.cells].map((cell) => cell.textContent).join(" ")));
  input.setAttribute("aria-label", "Filter the rows");
  input.addEventListener("input", () => {
    const query = folded(input.value);
    const found = matches(query, names, texts);
    rows.forEach((row, i) => (row.hidden = !found[i]));
    box.scrollTop = 0;
    count.textContent = query ? `${found.filter(Boolean).length} of ${rows.length} rows match “${input.value}”` : "";
  });
  const bar = element("p", { className: "filter" });
  bar.append(input, count);
  box.before(bar);
}

for (const box of document.querySelectorAll(".sortable")) {
  const table = box.querySelector("table");
  const rows = [...table.tBodies[0].rows];
  addSorting(table, rows);
  if (rows.length > 5) addFilter(box, rows);
}

for (const figure of document.querySelectorAll("figure")) {
  const { src } = figure.querySelector("img");
  figure.append(element("a", { href: src, download: figure.dataset.file, textContent: "Save SVG", className: "save" }));
}

for (const note of document.querySelectorAll(".printing")) {
  const label = element("label");
  label.append(element("input", { type: "checkbox", id: "print-all" }), " Print every section in full");
  note.prepend(label);
}
