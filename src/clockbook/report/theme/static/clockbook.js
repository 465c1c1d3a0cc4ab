// Sort a table by the heading that is clicked. Missing values go last in either direction.
const MISSING = ["–", ""];
const asNumber = (text) => Number(text.replace("−", "-").replace(/[,%]/g, ""));

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const body = heading.closest("table").tBodies[0];
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const compare = (a, b) =>
    MISSING.includes(a) - MISSING.includes(b) ||
    sign * (asNumber(a) - asNumber(b) || a.localeCompare(b, "en", { numeric: true }));

  body.append(...[...body.rows].sort((a, b) => compare(text(a), text(b))));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

for (const heading of document.querySelectorAll(".clockbook-table th")) {
  heading.tabIndex = 0;
  heading.title = "Sort by this column";
  heading.addEventListener("click", () => sortBy(heading));
  heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
}
