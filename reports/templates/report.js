// The report reads without this. It adds sorting, filtering and links that save figures.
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
    const button = element("button", { type: "button", textContent: heading.textContent });
    heading.replaceChildren(button);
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
    });
  });
}

function addFilter(box, rows) {
  const input = element("input", { type: "search", placeholder: "Filter the rows" });
  const count = element("output");
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  input.setAttribute("aria-label", "Filter the rows");
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    // "agree" must not find "disagree".
    const has = (text, word) => (word === "agree" ? /(^|\s)agree/.test(text) : text.includes(word));
    rows.forEach((row, i) => (row.hidden = !words.every((word) => has(texts[i], word))));
    const shown = rows.filter((row) => !row.hidden).length;
    count.textContent = words.length ? `${shown} of ${rows.length} rows match “${input.value}”` : "";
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

// For browsers whose print style cannot unfold them.
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
