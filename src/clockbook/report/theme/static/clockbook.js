// Sort tables, fit tables and formulas to the page, and print in the light theme.

const TABLES = [...document.querySelectorAll(".pst-scrollable-table-container > table")];
const WIDE_SCREEN = matchMedia("(min-width: 960px)");
const PAPER_WIDTH_PX = 640; // A4 and Letter both have this much inside ordinary margins.

const MISSING = ["", "–", "not estimable"];
const LEADING_NUMBER = /^([<>]?)[≤≥]?\s*([-+]?\d*\.?\d+(?:e[-+]?\d+)?)/i;

// Numbers come before words. "<1" comes just before 1, and an interval goes by its estimate.
function sortKey(cell) {
  const text = cell.textContent.trim().replaceAll("−", "-").replace(/(\d),(?=\d{3})/g, "$1");
  const [, bound, number] = text.match(LEADING_NUMBER) ?? [];
  const value = number === undefined ? Infinity : Number(number);
  return { text, value, side: { "<": -1, ">": 1 }[bound] ?? 0, missing: MISSING.includes(text) };
}

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].map((row) => ({ row, ...sortKey(row.cells[heading.cellIndex]) }));
  const compare = (a, b) =>
    a.value - b.value || a.side - b.side || a.text.localeCompare(b.text, "en", { numeric: true });

  rows.sort((a, b) => a.missing - b.missing || sign * compare(a, b));
  body.append(...rows.map(({ row }) => row));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

function makeSortable(table) {
  if (!(table.tBodies[0]?.rows.length > 1)) return;
  for (const heading of table.querySelectorAll("thead th")) {
    heading.tabIndex = 0;
    heading.title = "Sort by this column";
    heading.addEventListener("click", () => sortBy(heading));
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
  }
}

// On a wide screen and on paper a table wraps, and then shrinks, until every column shows.
// On a phone it scrolls, and says so.
function fitTable(table) {
  const frame = table.parentElement;
  const overflows = () => table.offsetWidth > frame.clientWidth + 1;

  frame.previousElementSibling.hidden = true;
  table.style.cssText = "width: min-content";
  table.classList.add("clockbook-tight");
  const narrowest = table.offsetWidth + 2;
  table.classList.remove("clockbook-tight");
  table.style.cssText = `--paper-zoom: ${Math.min(1, PAPER_WIDTH_PX / narrowest)}`;

  const scrolls = !WIDE_SCREEN.matches && overflows();
  if (WIDE_SCREEN.matches && overflows()) {
    table.classList.add("clockbook-tight");
    // Text does not shrink in exact proportion, so leave it some room.
    if (overflows()) table.style.setProperty("--zoom", (0.97 * frame.clientWidth) / narrowest);
  }
  frame.previousElementSibling.hidden = !scrolls;
}

function fitFormula(formula) {
  formula.style.zoom = "";
  const room = formula.closest("div, p, li, dd, td, th").clientWidth;
  if (room && formula.scrollWidth > room) formula.style.zoom = (0.97 * room) / formula.scrollWidth;
}

for (const table of TABLES) {
  const hint = '<p class="clockbook-scrolls" hidden>Scroll sideways for more columns →</p>';
  table.parentElement.insertAdjacentHTML("beforebegin", hint);
  for (const cell of table.querySelectorAll("td")) {
    if (cell.textContent.length > 40) cell.classList.add("clockbook-prose");
  }
  makeSortable(table);
}

let fittedWidth;
function fit() {
  TABLES.forEach(fitTable);
  document.querySelectorAll("math").forEach(fitFormula);
}
new ResizeObserver(([{ contentRect }]) => {
  if (contentRect.width === fittedWidth || matchMedia("print").matches) return;
  fittedWidth = contentRect.width;
  requestAnimationFrame(fit);
}).observe(document.querySelector(".bd-article-container"));

// Printers leave out backgrounds, so the dark theme's text would be pale on white.
const root = document.documentElement;
addEventListener("beforeprint", () => {
  const { theme } = root.dataset;
  root.dataset.theme = "light";
  addEventListener("afterprint", () => (root.dataset.theme = theme), { once: true });
});

// Search quotes each page that it finds, but a page opened from a folder may not fetch another.
if (location.protocol === "file:") DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = false;
