// The values of a table that page_tables.py serialised: as text, as CSV, and for searching.
const NUMBER_PATTERN = /^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/;

function readTableData(figure) {
  const data = JSON.parse(figure.querySelector("script").textContent);
  for (const column of data.columns) {
    column.uncalibratedRows = new Set(column.uncalibratedRows);
    column.phrases = new Map(column.phrases);
    column.errorColumn = data.columns[column.errorIndex];
  }
  data.rows = Array.from({ length: data.length }, (_, row) => row);
  data.shownColumns = data.order.map((index) => data.columns[index]);
  return data;
}

function getValue(column, row) {
  const value = column.values[row] ?? null;
  if (column.texts) return column.texts[value] ?? null;
  return value === null ? null : Number(value);
}

// The same rounding as format_number in summaries/text.py.
function formatNumber(value) {
  const size = Math.abs(value);
  return size === 0 || (size >= 5e-5 && size < 1e6) ? value.toFixed(4) : value.toExponential(2);
}

function formatValue(column, row) {
  const value = getValue(column, row);
  if (value === null) return column.uncalibratedRows.has(row) ? "uncalibrated" : "";
  return column.isRounded ? formatNumber(value) : String(value);
}

// The value, followed by its Monte Carlo SE if it has one.
function formatCell(column, row) {
  const error = column.errorColumn ? getValue(column.errorColumn, row) : null;
  return formatValue(column, row) + (error === null ? "" : ` (${formatNumber(error)})`);
}

// A level in words that need no column heading, such as "20 items".
function formatPhrase(column, row) {
  const text = formatValue(column, row);
  const value = getValue(column, row);
  if (value === null) return text;
  return column.phrases.get(value) ?? (column.texts ? text : `${column.title} ${text}`);
}

function hasValues(column, rows) {
  return rows.some((row) => getValue(column, row) !== null);
}

function formatCsv(columns, rows) {
  const quote = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const formatField = (column, row) => {
    const value = column.csvTexts?.[column.values[row]] ?? getValue(column, row) ?? "";
    return quote(column.texts ? value : String(value).replace("Infinity", "inf"));
  };
  const lines = rows.map((row) => columns.map((column) => formatField(column, row)));
  const header = columns.map((column) => quote(column.name));
  return [header, ...lines].map((line) => `${line.join(",")}\n`).join("");
}

// Ignore case, typographic dashes and apostrophes, underscores and thousands separators.
function normaliseText(text) {
  return text
    .toLowerCase()
    .replace(/[−–—]/g, "-")
    .replaceAll("’", "'")
    .replace(/(\d),(?=\d{3})/g, "$1")
    .replace(/[\s_]+/g, " ")
    .trim();
}

// Whether `text` contains `term` without splitting a number: "20 items" is not in "120 items".
function containsTerm(text, term) {
  const [before, ...remainder] = normaliseText(text).split(term);
  return remainder.some((after, index) => {
    const preceding = index ? remainder[index - 1] : before;
    const splitsStart = /^\d/.test(term) && /[\d.]$/.test(preceding);
    const splitsEnd = /\d$/.test(term) && /^\.?\d/.test(after);
    return !splitsStart && !splitsEnd;
  });
}

// The prose has fewer decimals than the tables, so "0.490" must find 0.4896 as well as 0.4903.
function matchesNumber(value, term, isRounded) {
  if (value === null) return false;
  if (value === Number(term)) return true;
  const decimals = term.split(".")[1];
  if (decimals === undefined || !isRounded) return false;
  const fullTerm = term.replace(/^(-?)\./, (_, sign) => `${sign}0.`);
  const digitCount = Math.min(decimals.length, 20);
  return formatNumber(value).startsWith(fullTerm) || value.toFixed(digitCount) === fullTerm;
}

// Return a predicate on row indices: whether a value, a label or a column's title matches `term`.
function buildTermPredicate(data, term) {
  const isNumber = NUMBER_PATTERN.test(term);
  const predicates = [];
  // A label column that is constant is in the caption, and not among the shown columns.
  const labelColumns = data.columns.filter((column) => column.isLabel);
  for (const column of new Set([...data.shownColumns, ...labelColumns, ...data.searchColumns])) {
    const texts = [...(column.texts ?? []).map((text) => [text, text]), ...(column.phrases ?? [])];
    const matches = texts.filter(([, text]) => containsTerm(text, term));
    const values = new Set(matches.map(([value]) => value));
    if (values.size) predicates.push((row) => values.has(getValue(column, row)));
    if (column.uncalibratedRows?.size && containsTerm("uncalibrated", term)) {
      predicates.push((row) => column.uncalibratedRows.has(row));
    }
    if (column.proseTitle && containsTerm(column.proseTitle, term)) {
      predicates.push((row) => getValue(column, row) !== null);
    }
    for (const { index, titles } of column.measures ?? []) {
      const isMatch = titles.map((title) => containsTerm(title, term));
      if (!isMatch.includes(true)) continue;
      const hasMeasure = (row) => getValue(data.columns[index], row) !== null;
      predicates.push((row) => isMatch[column.values[row]] && hasMeasure(row));
    }
    if (!isNumber || column.texts) continue;
    for (const source of [column, column.errorColumn].filter(Boolean)) {
      predicates.push((row) => matchesNumber(getValue(source, row), term, source.isRounded));
    }
  }
  return (row) => predicates.some((predicate) => predicate(row));
}

// Each comma-separated part of `query` must match: as a phrase if any row has it, else word by word.
function buildSearchPredicate(data, query) {
  const phrases = normaliseText(query).split(",").map((phrase) => phrase.trim()).filter(Boolean);
  const predicates = phrases.flatMap((phrase) => {
    const matchesPhrase = buildTermPredicate(data, phrase);
    if (data.rows.some(matchesPhrase)) return [matchesPhrase];
    const words = phrase.replace(/[()]/g, " ").split(" ").filter(Boolean);
    return words.map((word) => buildTermPredicate(data, word));
  });
  return (row) => predicates.every((predicate) => predicate(row));
}
