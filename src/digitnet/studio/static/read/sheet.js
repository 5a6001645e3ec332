// A page's numbers and the corrections to them, with no drawing. It is `Sheet` in sheets.py.
// It has blocks: tables, or lines of numbers. A place in it is [block, row, column].

const NUMBER = /^[-+]?[.,]?\d+([.,/:-]\d+)*$/;

/** A Chinese keyboard types wide digits and points. */
export const tidied = (text) =>
  text.normalize("NFKC").replaceAll("。", ".").replaceAll("−", "-").replace(/\s+/g, " ").trim();

export const isMistyped = ({ text, kind }) => kind === "number" && !NUMBER.test(text);

/** The entry once the user has typed `text`. What is not a number stays doubtful, unless words belong there. */
export function corrected(entry, text) {
  const isWords = entry.kind === "other" && !NUMBER.test(text);
  const kind = isWords ? "other" : text ? "number" : "empty";
  return { ...entry, text, kind, checked: true, confidence: 1, unsure: isMistyped({ text, kind }) };
}

export const asWords = (entry) =>
  corrected({ ...entry, kind: "other" }, NUMBER.test(entry.text) ? "" : entry.text);

export const entryAt = (sheet, [block, row, column] = []) => sheet.blocks[block]?.rows[row]?.[column];

export const setEntry = (sheet, [block, row, column], entry) =>
  (sheet.blocks[block].rows[row][column] = entry);

/** In reading order. */
export const places = (sheet) =>
  sheet.blocks.flatMap(({ rows }, block) =>
    rows.flatMap((entries, row) => entries.map((_, column) => [block, row, column])),
  );

export const isSamePlace = (a, b) => String(a) === String(b);

/** A new entry. In a table it borrows its neighbour's box, since the writing that was missed lies there. */
const blank = (box) => ({
  text: "",
  kind: "empty",
  box,
  confidence: 1,
  unsure: false,
  checked: false,
  span: [1, 1],
});

/** Along `axis` 0 a row, and along 1 a column, is inserted at `position` as a copy of `like`; with no `like`, deleted. */
export function splice(sheet, block, axis, position, like) {
  const { rows } = sheet.blocks[block];
  rows.forEach((entries, row) =>
    entries.forEach((entry, column) => {
      const start = axis ? column : row;
      if (start < position && position < start + entry.span[axis])
        entry.span[axis] += like === undefined ? -1 : 1;
    }),
  );
  const emptied = (item) => (axis ? blank(item.box) : item.map((entry) => blank(entry.box)));
  for (const list of axis ? rows : [rows]) {
    if (like === undefined) list.splice(position, 1);
    else list.splice(position, 0, emptied(list[like]));
  }
  if (!rows[0]?.length) sheet.blocks.splice(block, 1);
}

/** Adds an empty number outside the tables, in reading order. `upright(box)` gives its {x, y, width, height}. */
export function addNumber(sheet, box, upright) {
  const { x, y, height } = upright(box);
  const middle = y + height / 2;
  const isAbove = (entry) => upright(entry.box).y + upright(entry.box).height < middle;
  let block = sheet.blocks.findIndex(({ table, rows }) =>
    table ? !isAbove(rows[0][0]) : !rows.at(-1).every(isAbove),
  );
  if (block < 0) block = sheet.blocks.length;
  if (sheet.blocks[block]?.table !== false) {
    if (sheet.blocks[block - 1]?.table === false) block--;
    else sheet.blocks.splice(block, 0, { table: false, rows: [] });
  }
  const { rows } = sheet.blocks[block];
  const row = rows.filter((entries) => entries.every(isAbove)).length;
  if (!rows[row]?.some((entry) => upright(entry.box).y <= middle)) rows.splice(row, 0, []);
  const column = rows[row].filter((entry) => upright(entry.box).x <= x).length;
  rows[row].splice(column, 0, blank(box));
  return [block, row, column];
}

/** How an entry is shown, on the picture and in the grid. */
export function stateOf(entry) {
  if (entry.unsure) return "unsure";
  return entry.kind !== "number" ? entry.kind : entry.checked ? "checked" : "sure";
}
