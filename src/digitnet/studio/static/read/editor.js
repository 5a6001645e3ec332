// One page's tables and numbers as fields, beside its picture.

import { ARROWS, byId, clamp, make } from "../../draw/dom.js";
import { msg } from "../../draw/text.js";
import { Picture } from "./picture.js";
import {
  addNumber,
  asWords,
  corrected,
  entryAt,
  isMistyped,
  isSamePlace,
  places,
  setEntry,
  splice,
  stateOf,
  tidied,
} from "./sheet.js";

// The axis, and how far from the selected cell the new row or column goes; with no distance, it is deleted.
const SPLICES = {
  "row-above": [0, 0],
  "row-below": [0, 1],
  "row-delete": [0],
  "column-left": [1, 0],
  "column-right": [1, 1],
  "column-delete": [1],
};
const MOST_UNDOS = 200;

/** As a spreadsheet names it: A, B, …, Z, AA. */
const columnName = (n) =>
  (n < 26 ? "" : columnName(Math.floor(n / 26) - 1)) + String.fromCharCode(65 + (n % 26));

export class Editor {
  #place; // that is selected
  #before; // its entry as it was when it was selected
  #isTyping = false;
  #fields = new Map(); // by place
  #history = [];

  /** `actions` has changed(), next() for the next doubtful entry, and copy(block). */
  constructor(page, actions) {
    Object.assign(this, { page, sheet: page.sheet, actions });
    this.picture = new Picture(page, { pick: (place) => this.focus(place), add: (box) => this.#add(box) });
    for (const [id, [axis, distance]] of Object.entries(SPLICES)) {
      byId(id).title = byId(id).ariaLabel;
      byId(id).onclick = () => this.#splice(axis, distance);
    }
    byId("not-number").onclick = () => this.#markAsWords();
    byId("cell-tools").onkeydown = ({ key }) => {
      if (key === "Escape") this.focus(this.#place);
    };
    byId("add-number").onclick = () =>
      this.#add(this.#isInTable || !this.#entry ? this.#wholePage : this.#entry.box, true);
    byId("undo").onclick = () => this.#undo();
    this.#showAll();
    this.#select(this.nextDoubt() ?? places(this.sheet)[0]);
  }

  /** The first doubtful place; with `onward`, from the selected one on, which counts unless it has the keyboard. */
  nextDoubt(onward) {
    const all = places(this.sheet);
    const start = onward ? all.findIndex((place) => isSamePlace(place, this.#place)) + this.#hasKeyboard : 0;
    return all.slice(Math.max(start, 0)).find((place) => entryAt(this.sheet, place).unsure);
  }

  focus(place) {
    const field = this.#fields.get(String(place));
    field?.focus({ preventScroll: true });
    field?.select();
    byId("editor").scrollIntoView({ block: "nearest" }); // with the enlarged handwriting, if both fit
    field?.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.#select(place);
  }

  get #entry() {
    return entryAt(this.sheet, this.#place);
  }

  get #hasKeyboard() {
    return byId("blocks").contains(document.activeElement);
  }

  get #isInTable() {
    return Boolean(this.#entry && this.sheet.blocks[this.#place[0]].table);
  }

  get #wholePage() {
    return [0, 0, this.sheet.width, this.sheet.height];
  }

  #showAll() {
    this.#fields.clear();
    let tables = 0;
    const blocks = this.sheet.blocks.map(({ table, rows }, block) => {
      const fields = rows.map((entries, row) =>
        entries.map((_, column) => this.#field([block, row, column], table)),
      );
      const copy = make("button", { class: "small", onclick: () => this.actions.copy(block) }, msg("Copy"));
      const title = make("h3", {}, table ? msg("Table {number}", { number: ++tables }) : msg("Numbers"));
      const body = table
        ? grid(fields)
        : make(
            "ol",
            { class: "lines" },
            fields.map((line) => make("li", {}, line)),
          );
      return make("section", {}, make("div", { class: "row" }, title, copy), body);
    });
    byId("blocks").replaceChildren(...blocks);
    this.picture.showAll();
    for (const place of places(this.sheet)) this.#showField(place);
  }

  #field(place, isCell) {
    const [, row, column] = place;
    const field = make("input", {
      value: entryAt(this.sheet, place).text,
      autocomplete: "off",
      spellcheck: "false",
      maxlength: 100,
      "aria-label": isCell
        ? `${columnName(column)}${row + 1}`
        : msg("A number in line {line}", { line: row + 1 }),
    });
    field.onfocus = () => this.#select(place);
    field.oninput = () => this.#type(tidied(field.value));
    field.onblur = () => (field.value = entryAt(this.sheet, place)?.text ?? "");
    field.onkeydown = (event) => this.#press(event, field);
    if (isCell) field.onpaste = (event) => this.#paste(event);
    this.#fields.set(String(place), field);
    return field;
  }

  #showField(place) {
    const [entry, field] = [entryAt(this.sheet, place), this.#fields.get(String(place))];
    const words = entry.kind === "other" && !entry.text && this.page.seen[entry.seen]?.image;
    field.dataset.state = stateOf(entry);
    field.ariaInvalid = entry.unsure;
    field.style.backgroundImage = words ? `url("${words}")` : "";
    field.style.setProperty("--length", entry.text.length);
    if (!words) return;
    const image = new Image();
    image.onload = () => field.style.setProperty("--length", clamp((3 * image.width) / image.height, 2, 18));
    image.src = words;
  }

  #select(place) {
    this.#place = place;
    [this.#before, this.#isTyping] = [this.#entry, false];
    byId("blocks").querySelector(".selected")?.classList.remove("selected");
    this.#fields.get(String(place))?.classList.add("selected");
    for (const id of Object.keys(SPLICES)) byId(id).disabled = !this.#isInTable;
    byId("not-number").disabled = !this.#entry;
    this.picture.select(place);
    this.#showHint();
  }

  #showHint() {
    const isWrong = Boolean(this.#entry && isMistyped(this.#entry));
    byId("undo").disabled = !this.#history.length;
    byId("hint").classList.toggle("error", isWrong);
    byId("hint").textContent = isWrong
      ? msg("This is not a number. Correct it, press Escape to restore it, or press Ctrl-Enter to keep it as words.")
      : this.#entry
        ? msg("Type to correct. Enter: go on · Ctrl-Enter: not a number · Alt-Enter: buttons · Escape: restore")
        : msg("No number was found. Try a closer or sharper picture.");
  }

  /** To type what was there before is no check: the entry is as it was, doubt and all. */
  #type(text) {
    const isChanged = text !== this.#before.text;
    if (isChanged && !this.#isTyping) this.#remember();
    if (!isChanged && this.#isTyping) this.#history.pop();
    this.#isTyping = isChanged;
    this.#put(isChanged ? corrected(this.#before, text) : this.#before);
  }

  #put(entry) {
    setEntry(this.sheet, this.#place, entry);
    this.#showField(this.#place);
    this.picture.show(this.#place);
    this.#showHint();
    this.actions.changed();
  }

  #press(event, field) {
    if (event.isComposing) return;
    const { key } = event;
    const { selectionStart: start, selectionEnd: end, value } = field;
    const leaves = { ArrowLeft: start === 0, ArrowRight: end === value.length }[key] ?? true;
    const withControl = event.ctrlKey || event.metaKey;
    if (key === "Enter" && event.altKey) byId("cell-tools").querySelector(":enabled").focus();
    else if (key === "Enter" && withControl) {
      this.#markAsWords();
      this.#goOn();
    } else if (key === "Enter") this.#confirm();
    else if (key === "Escape") {
      this.#type((field.value = this.#before.text));
      field.select();
    } else if (key === "Delete" && !value && this.#entry.kind === "other") {
      this.#edit(() => setEntry(this.sheet, this.#place, corrected({ ...this.#entry, kind: "empty" }, "")));
    } else if (key in ARROWS && leaves && !event.shiftKey) this.#move(ARROWS[key]);
    else if (key.toLowerCase() === "z" && withControl && !event.shiftKey && !this.#isTyping) this.#undo();
    else return;
    event.preventDefault();
  }

  #confirm() {
    if (!this.#isTyping) this.#remember();
    this.#put(corrected(this.#entry, this.#entry.text));
    this.#select(this.#place);
    if (!isMistyped(this.#entry)) this.#goOn();
  }

  #markAsWords() {
    this.#edit(() => setEntry(this.sheet, this.#place, asWords(this.#entry)));
  }

  #goOn() {
    if (!this.actions.next()) this.#move(ARROWS.ArrowDown);
  }

  #move([across, down]) {
    const [block, row, column] = this.#place;
    const entries = this.sheet.blocks[block].rows[row + down];
    if (entries) this.focus([block, row + down, clamp(column + across, 0, entries.length - 1)]);
  }

  /** A grid from a spreadsheet fills the cells from the selected one on, and the table grows to hold it. */
  #paste(event) {
    const lines = event.clipboardData
      .getData("text/plain")
      .replace(/\r?\n$/, "")
      .split(/\r?\n/);
    if (lines.length === 1 && !lines[0].includes("\t")) return;
    event.preventDefault();
    const [block, top, left] = this.#place;
    const { rows } = this.sheet.blocks[block];
    this.#edit(() => {
      lines.forEach((line, down) =>
        line.split("\t").forEach((text, across) => {
          const place = [block, top + down, left + across];
          if (place[1] === rows.length) splice(this.sheet, block, 0, place[1], place[1] - 1);
          if (place[2] === rows[0].length) splice(this.sheet, block, 1, place[2], place[2] - 1);
          setEntry(this.sheet, place, corrected(entryAt(this.sheet, place), tidied(text).slice(0, 100)));
        }),
      );
    });
  }

  #splice(axis, distance) {
    const [block, ...at] = this.#place;
    this.#edit(() => {
      splice(
        this.sheet,
        block,
        axis,
        at[axis] + (distance ?? 0),
        distance === undefined ? undefined : at[axis],
      );
      at[axis] += distance ?? 0;
      if (!entryAt(this.sheet, [block, ...at])) at[axis]--;
      this.#place = [block, ...at];
    });
  }

  /** A box whose middle is in a table's cell only selects that cell. */
  #add(box, isAlwaysNew) {
    const [x, y] = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
    const holds = ([left, top, right, bottom]) => left <= x && x < right && top <= y && y < bottom;
    const cell = places(this.sheet).find(
      (place) => this.sheet.blocks[place[0]].table && holds(entryAt(this.sheet, place).box),
    );
    if (cell && !isAlwaysNew) return this.focus(cell);
    this.#edit(() => {
      this.sheet.skipped = this.sheet.skipped.filter((other) => other !== box);
      this.#place = addNumber(this.sheet, box, this.picture.upright);
    });
  }

  #remember() {
    const { blocks, skipped } = this.sheet;
    this.#history = [
      ...this.#history.slice(-MOST_UNDOS),
      JSON.stringify([blocks, skipped, this.#place ?? []]),
    ];
  }

  #edit(change) {
    this.#remember();
    change();
    this.#showChanged();
  }

  #undo() {
    if (!this.#history.length) return;
    [this.sheet.blocks, this.sheet.skipped, this.#place] = JSON.parse(this.#history.pop());
    this.#showChanged();
  }

  #showChanged() {
    this.#showAll();
    this.focus(this.#entry ? this.#place : places(this.sheet)[0]);
    this.actions.changed();
  }
}

function grid(fields) {
  const head = make(
    "tr",
    {},
    make("td"),
    fields[0].map((_, n) => make("th", { scope: "col" }, columnName(n))),
  );
  const rows = fields.map((row, n) =>
    make(
      "tr",
      {},
      make("th", { scope: "row" }, n + 1),
      row.map((field) => make("td", {}, field)),
    ),
  );
  return make("table", {}, head, rows);
}
