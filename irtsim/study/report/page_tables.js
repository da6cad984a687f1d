// Tables that the reader filters, searches, sorts and downloads.
const MAX_MENU_LEVELS = 300;
const MAX_PINNED_SHARE = 0.65;
const PAGE_LENGTHS = [25, 100, 1000];

// By figure: its data, and functions that give the rows and the filters now selected.
const tableStates = new Map();

function getTableState(figure) {
  if (!tableStates.has(figure)) {
    const data = readTableData(figure);
    tableStates.set(figure, { data, getRows: () => data.rows, describeFilters: () => [] });
  }
  return tableStates.get(figure);
}

// The leading columns that identify a row. A table with none is identified by its first column.
function getLabelColumns(columns) {
  const count = columns.findIndex((column) => !column.isLabel);
  return columns.slice(0, Math.max(count, 1));
}

function buildStaticTable(columns, rows) {
  const buildRow = (tag, getText) => {
    const cells = columns.map((column) =>
      createElement(tag, { className: column.style }, getText(column)));
    return createElement("tr", {}, ...cells);
  };
  const body = createElement("tbody");
  for (const row of rows) body.append(buildRow("td", (column) => formatCell(column, row)));
  const head = createElement("thead", {}, buildRow("th", (column) => column.title));
  return createElement("table", {}, head, body);
}

function buildFilters(data, onChange) {
  const selectedLevels = new Map();
  const controls = data.shownColumns.filter((column) => column.isLabel).flatMap((column) => {
    const levels = [...new Set(data.rows.map((row) => formatValue(column, row)))];
    if (levels.length < 2) return [];
    const createOption = (level) => createElement("option", {}, level || "(none)");
    const menu = levels.length > MAX_MENU_LEVELS
      ? createElement("input", { type: "search", size: 8 })
      : createElement("select", {}, ...["all", ...levels].map(createOption));
    menu.oninput = () => {
      const level = menu.options ? levels[menu.selectedIndex - 1] : menu.value || undefined;
      if (level === undefined) selectedLevels.delete(column);
      else selectedLevels.set(column, level);
      onChange();
    };
    return [createElement("label", {}, column.title, menu)];
  });

  let matchesSearch = () => true;
  const searchBox = createElement("input", { type: "search", size: 16 });
  searchBox.oninput = () => {
    matchesSearch = buildSearchPredicate(data, searchBox.value);
    onChange();
  };
  controls.push(createElement("label", {}, "Search", searchBox));

  const matchesRow = (row) =>
    [...selectedLevels].every(([column, level]) => formatValue(column, row) === level)
    && matchesSearch(row);
  const describe = () => {
    const texts = [...selectedLevels].map(([{ title }, level]) => `${title} = ${level || "(none)"}`);
    return searchBox.value ? [...texts, `search for “${searchBox.value}”`] : texts;
  };
  return { controls, matchesRow, describe };
}

let libraryPromise;
function loadDataTables() {
  const source = document.getElementById("table-library").textContent;
  libraryPromise ??= import(`data:text/javascript;base64,${source}`);
  return libraryPromise.then((module) => module.jQuery.fn.dataTable);
}

// Column 0 joins the label columns into one, and replaces them where they are too wide to pin.
function buildDataTable(DataTable, element, data, labelColumns) {
  const escapeHtml = DataTable.render.text().display;
  const formatLabels = (row) =>
    labelColumns.map((column) => formatPhrase(column, row)).filter(Boolean).join(", ");
  const joinedColumn = {
    title: "row",
    className: "joined-labels",
    type: "num",
    visible: false,
    data: ([row], purpose) => (purpose === "display" ? escapeHtml(formatLabels(row)) : row),
  };
  const columns = data.shownColumns.map((column) => ({
    title: escapeHtml(column.title),
    className: column.style,
    type: column.texts ? "string" : "num",
    data: ([row], purpose) =>
      purpose === "display" ? escapeHtml(formatCell(column, row)) : getValue(column, row) ?? "",
  }));
  const layout = { topStart: null, topEnd: null, bottomStart: null, bottomEnd: null };
  if (data.length > PAGE_LENGTHS[0]) {
    Object.assign(layout, { bottomStart: "info", bottomEnd: "paging", bottom2Start: "pageLength" });
  }
  // No scrollX: it moves the header into a second table, which the keyboard scrolls on its own.
  return new DataTable(element, {
    data: data.rows.map((row) => [row]),
    columns: [joinedColumn, ...columns].map((column) => ({ ...column, searchable: false })),
    order: [],
    autoWidth: false,
    pageLength: PAGE_LENGTHS[0],
    lengthMenu: PAGE_LENGTHS,
    layout,
  });
}

async function activateTable(figure) {
  const state = getTableState(figure);
  const { data } = state;
  const downloadCsv = () => {
    const file = new Blob([formatCsv(data.columns, state.getRows())], { type: "text/csv" });
    downloadUrl(`${data.name}.csv`, URL.createObjectURL(file));
  };
  const csvButton = createButton("Download CSV", downloadCsv);
  const tools = createElement("div", { className: "tools" }, csvButton);
  const labelColumns = getLabelColumns(data.shownColumns);
  const isPlain = data.isPlain && data.length <= PAGE_LENGTHS.at(-1);
  if (isPlain || data.length < 2 || !data.shownColumns.length) {
    const scroller = figure.querySelector(".first-rows");
    const table = buildStaticTable(data.shownColumns, data.rows);
    scroller.replaceChildren(table);
    figure.append(tools);
    observeWidth(figure, () => {
      const count = countPinnableColumns(figure, table, labelColumns.length);
      pinColumns(scroller, table, count);
    });
    return;
  }

  const DataTable = await loadDataTables();
  const element = createElement("table");
  figure.querySelector("figcaption").after(tools, element);
  const table = buildDataTable(DataTable, element, data, labelColumns);
  const scroller = createElement("div", { className: "scroll", tabIndex: 0 });
  element.replaceWith(scroller);
  scroller.append(element);
  state.getRows = () => table.rows({ search: "applied", order: "applied" }).indexes().toArray();

  const setVisible = (index, isVisible) => {
    if (table.column(index).visible() !== isVisible) table.column(index).visible(isVisible, false);
  };
  const setLabelsJoined = (isJoined) => {
    setVisible(0, isJoined);
    labelColumns.forEach((_, index) => setVisible(index + 1, !isJoined));
  };
  const updateColumns = () => {
    const rows = state.getRows();
    data.shownColumns.forEach((column, index) => {
      if (index < labelColumns.length) return;
      setVisible(index + 1, column.isLabel || !rows.length || hasValues(column, rows));
    });
    setLabelsJoined(false);
    const labelCount = labelColumns.length;
    const isJoined = scroller.scrollWidth > figure.offsetWidth
      && countPinnableColumns(figure, element, labelCount) < labelCount;
    setLabelsJoined(isJoined);
    pinColumns(scroller, element, isJoined ? 1 : labelCount);
  };
  const filters = buildFilters(data, () => table.draw());
  state.describeFilters = filters.describe;
  table.search.fixed("filters", (_, [row]) => filters.matchesRow(row));
  table.on("draw", updateColumns);
  tools.prepend(...filters.controls);
  updateColumns();
  observeWidth(figure, updateColumns);
}

// How many of the first `count` columns fit within MAX_PINNED_SHARE of the figure's width.
function countPinnableColumns(figure, table, count) {
  let width = 0;
  const headings = [...table.tHead.rows[0].cells].slice(0, count);
  return headings.filter((heading) => {
    width += heading.offsetWidth;
    return width <= MAX_PINNED_SHARE * figure.offsetWidth;
  }).length;
}

// A table is built when it nears the viewport, so that a large report opens at once.
const tableObserver = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    tableObserver.unobserve(target);
    activateTable(target);
  }
}, { rootMargin: "1500px" });
document.querySelectorAll("figure.table").forEach((figure) => tableObserver.observe(figure));
