"use strict";

const collator = new Intl.Collator("en", { numeric: true });

// Rows without a value go last in either direction.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const entries = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, text: cell.textContent, order: Number(cell.dataset.order) };
  });
  const numeric = entries.some((entry) => !isNaN(entry.order));
  const absent = (entry) => (numeric ? isNaN(entry.order) : !entry.text);
  const compare = (a, b) => (numeric ? a.order - b.order : collator.compare(a.text, b.text));
  entries.sort((a, b) => absent(a) - absent(b) || sign * compare(a, b) || 0);
  body.append(...entries.map((entry) => entry.row));
}

const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
const tagsOf = (row) => row.dataset.tags?.split(",") ?? [];

function tagChooser(rows) {
  const chooser = create("select", { ariaLabel: "Filter by flag" });
  const tags = rows.flatMap(tagsOf);
  chooser.add(new Option("All rows", ""));
  for (const tag of new Set(tags)) chooser.add(new Option(`${tag} (${tags.filter((each) => each === tag).length})`, tag));
  return chooser;
}

// The notice is part of the table's head, which is printed on every sheet.
function addNotice(table) {
  const cell = create("th", { colSpan: table.tHead.lastElementChild.cells.length });
  const row = Object.assign(table.tHead.insertRow(0), { className: "filtered heads", hidden: true });
  return row.appendChild(cell).appendChild(create("span", { role: "status" }));
}

function addFilters(table) {
  const rows = [...table.tBodies[0].rows];
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent.toLowerCase()).join("\n"));
  const input = create("input", { type: "search", placeholder: "Search this table", ariaLabel: "Search this table" });
  const chooser = tagChooser(rows);
  const notice = addNotice(table);
  const bar = create("div", { className: "search" });
  bar.oninput = bar.onchange = () => {
    const [wanted, tag] = [input.value.trim(), chooser.value];
    rows.forEach((row, index) => {
      row.hidden = !texts[index].includes(wanted.toLowerCase()) || (tag !== "" && !tagsOf(row).includes(tag));
    });
    const filters = [tag, wanted && `containing “${wanted}”`].filter(Boolean).join(", ");
    notice.textContent = `Filtered: ${rows.filter((row) => !row.hidden).length} of ${rows.length} rows (${filters})`;
    notice.closest("tr").hidden = !filters;
  };
  bar.append(input, ...(chooser.length > 1 ? [chooser] : []), create("small", { textContent: "Click a heading to sort." }));
  table.parentElement.before(bar);
}

for (const table of document.querySelectorAll("table.sortable")) {
  addFilters(table);
  for (const heading of table.tHead.lastElementChild.cells) {
    heading.tabIndex = 0;
    heading.addEventListener("click", () => sortBy(heading));
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
  }
}

// Paper has nothing to click.
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
