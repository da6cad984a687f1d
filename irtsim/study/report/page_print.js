// On paper, each open table has the rows that its filters select, in their current order.
const MAX_PRINTED_ROWS = 2000;
// Characters across an A4 or Letter page, at the print style's font size.
const PORTRAIT_CHARACTERS = 115;
const LANDSCAPE_CHARACTERS = 165;
const MAX_COLUMN_CHARACTERS = 24; // Longer words wrap.
const PADDING_CHARACTERS = 1.5;
// Columns of a wide table across the page.
const MAX_PORTRAIT_COLUMNS = 7;
const MAX_LANDSCAPE_COLUMNS = 15;

// The narrowest that a column can be, in characters: cells wrap between words.
function measureColumn(column, rows) {
  const texts = [column.title, ...rows.map((row) => formatCell(column, row))];
  const words = texts.flatMap((text) => text.split(" "));
  const longest = words.reduce((length, word) => Math.max(length, word.length), 0);
  return Math.min(longest, MAX_COLUMN_CHARACTERS) + PADDING_CHARACTERS;
}

// Split `columns` into groups that fit `pageWidth` characters, each with the label columns.
function splitColumns(columns, rows, pageWidth) {
  const labelColumns = getLabelColumns(columns);
  const labelWidth = labelColumns.reduce((sum, column) => sum + measureColumn(column, rows), 0);
  const groups = [[]];
  let width = labelWidth;
  for (const column of columns.slice(labelColumns.length)) {
    const columnWidth = measureColumn(column, rows);
    if (width + columnWidth > pageWidth && groups.at(-1).length) {
      groups.push([]);
      width = labelWidth;
    }
    groups.at(-1).push(column);
    width += columnWidth;
  }
  return groups.map((group) => [...labelColumns, ...group]);
}

function buildPrintedTable(figure) {
  const { data, getRows, describeFilters } = getTableState(figure);
  const selectedRows = getRows();
  const rows = selectedRows.slice(0, MAX_PRINTED_ROWS);
  const formatCount = (count) => count.toLocaleString("en");
  const printed = createElement("div", { className: "printed" });
  const addNote = (text) => printed.append(createElement("p", { className: "note" }, text));
  const filters = describeFilters();
  if (filters.length) {
    const counts = `${formatCount(selectedRows.length)} of ${formatCount(data.length)} rows`;
    addNote(`Filtered to ${counts}: ${filters.join("; ")}.`);
  }
  if (rows.length < selectedRows.length) {
    const counts = `${formatCount(rows.length)} of ${formatCount(selectedRows.length)} rows`;
    addNote(`Only the first ${counts} are printed. Filter the table to print the others.`);
  }
  const columns = data.shownColumns.filter((column) => column.isLabel || hasValues(column, rows));
  const isLandscape = figure.classList.contains("landscape");
  const pageWidth = isLandscape ? LANDSCAPE_CHARACTERS : PORTRAIT_CHARACTERS;
  splitColumns(columns, rows, pageWidth).forEach((group, index) => {
    if (index) addNote(`${figure.querySelector("figcaption b").textContent} Further columns.`);
    printed.append(buildStaticTable(group, rows));
  });
  return printed;
}

// A wide table is printed whole: in landscape if it has many columns, and shrunk if it must be.
function fitWideTable(figure) {
  const columnCount = figure.querySelector("thead").lastElementChild.cells.length;
  figure.classList.toggle("landscape", columnCount > MAX_PORTRAIT_COLUMNS);
  figure.style.setProperty("--print-zoom", Math.min(1, MAX_LANDSCAPE_COLUMNS / columnCount));
}

function removePrintedTables() {
  document.querySelectorAll(".printed").forEach((printed) => printed.remove());
}

addEventListener("afterprint", removePrintedTables);
addEventListener("beforeprint", () => {
  removePrintedTables();
  document.querySelectorAll("figure.wide").forEach(fitWideTable);
  for (const figure of document.querySelectorAll("figure.table")) {
    if (!figure.closest("details:not([open])")) figure.append(buildPrintedTable(figure));
  }
});
