// One picture that has been read: its boxes beside its text, which the user can correct.

import { make, makeSvg, percent } from "../dom.js";
import { inkOnNight, paint } from "../shades.js";
import { labelled, say } from "../text.js";

export class Sheet {
  numbers = []; // as the server gave them, with `typed` and `checked`
  #views = new Map();

  constructor(name, { changed, removed }) {
    Object.assign(this, {
      name,
      changed,
      body: make("div", { class: "reading" }, say("read.busy", {}, "p")),
    });
    const remove = make(
      "button",
      { class: "remove", onclick: removed, ...labelled("read.remove", { name }) },
      "×",
    );
    this.element = make(
      "article",
      { class: "card sheet" },
      make("div", { class: "row" }, make("h2", {}, name), remove),
      this.body,
    );
  }

  fail(message) {
    this.body.replaceChildren(make("p", { class: "error", role: "alert" }, message));
  }

  show(reading) {
    this.numbers = reading.numbers.map((number) => ({ ...number, typed: number.text, checked: false }));
    this.detail = make("div", { class: "detail" });
    const picture = this.#picture(reading);
    const lines = byLine(this.numbers);
    const fields = lines.map((line, n) =>
      make(
        "li",
        {},
        line.map((number) => this.#field(number, n + 1)),
      ),
    );
    const note = say(this.numbers.length ? "read.correct" : "read.nothing", {}, "p");
    note.className = "quiet";
    this.body.replaceChildren(
      picture,
      make("div", {}, note, make("ol", { class: "lines" }, fields), this.detail),
    );
    this.numbers.forEach((number) => this.#mark(number));
    if (this.numbers.length) this.#select(this.numbers.find((number) => number.unsure) ?? this.numbers[0]);
  }

  /** The numbers as they now stand. One that the user has checked is certain, and an emptied one is gone. */
  get rows() {
    return this.numbers
      .filter(({ typed }) => typed)
      .map(({ typed, box, line, confidence, unsure, checked }) => ({
        file: this.name,
        text: typed,
        box,
        line,
        confidence: checked ? 1 : confidence,
        unsure: unsure && !checked,
      }));
  }

  get text() {
    return byLine(this.rows)
      .map((line) => line.map((row) => row.text).join(" "))
      .join("\n");
  }

  /** The picture, turned so that its writing is upright. */
  #picture({ width, height, rotation, preview, skipped }) {
    const matrix = new DOMMatrix().rotate(-rotation);
    const turned = ([left, top, right, bottom]) => {
      const corners = [
        [left, top],
        [right, top],
        [left, bottom],
        [right, bottom],
      ].map(([x, y]) => matrix.transformPoint({ x, y }));
      const [xs, ys] = [corners.map(({ x }) => x), corners.map(({ y }) => y)];
      const [x, y] = [Math.min(...xs), Math.min(...ys)];
      return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
    };
    const frame = turned([0, 0, width, height]);
    const unit = Math.max(frame.width, 1.3 * frame.height) / 100; // so that marks look alike at any size
    const padded = ({ x, y, width, height }, by) => ({
      x: x - by,
      y: y - by,
      width: width + 2 * by,
      height: height + 2 * by,
    });

    const marks = this.numbers.map((number) => {
      const box = padded(turned(number.box), 0.6 * unit);
      const size = Math.min(Math.max(0.4 * box.height, 1.4 * unit), 3 * unit);
      const label = makeSvg("text", {
        x: box.x,
        y: Math.max(box.y - 0.25 * size, frame.y + size),
        "font-size": size,
        "stroke-width": size / 4,
      });
      const doubts = doubtful(number).map((digit) =>
        makeSvg("rect", { class: "doubt", ...turned(digit.box) }),
      );
      const mark = makeSvg("g", {}, doubts, makeSvg("rect", { ...box, rx: 0.5 * unit }), label);
      mark.onclick = () => this.#views.get(number).input.select();
      this.#views.set(number, { mark, label });
      return mark;
    });
    return makeSvg(
      "svg",
      { viewBox: Object.values(frame).join(" "), role: "img", "aria-label": this.name },
      makeSvg("image", {
        href: preview,
        width,
        height,
        transform: `rotate(${-rotation})`,
        preserveAspectRatio: "none",
      }),
      skipped.map((box) => makeSvg("rect", { class: "skipped", ...turned(box) })),
      marks,
    );
  }

  #field(number, line) {
    const input = make("input", {
      value: number.text,
      autocomplete: "off",
      ...labelled("read.number", { line }),
    });
    const check = () => {
      Object.assign(number, { typed: input.value.trim(), checked: true });
      this.#mark(number);
      this.changed();
    };
    input.onfocus = () => this.#select(number);
    input.oninput = check;
    input.onkeydown = ({ key }) => {
      if (key !== "Enter") return;
      check();
      const next = this.numbers.find((other) => other.unsure && !other.checked);
      if (next) this.#views.get(next).input.select();
    };
    return (this.#views.get(number).input = input);
  }

  #mark(number) {
    const { mark, label, input } = this.#views.get(number);
    const isUnsure = number.unsure && !number.checked;
    mark.dataset.state = input.dataset.state = !number.typed
      ? "gone"
      : number.checked
        ? "checked"
        : isUnsure
          ? "unsure"
          : "sure";
    label.textContent = number.typed + (isUnsure ? " ?" : "");
    input.ariaInvalid = isUnsure;
    input.style.width = `${Math.max(number.typed.length, 1) + 2}ch`;
  }

  #select(number) {
    for (const [other, { mark, input }] of this.#views) {
      for (const element of [mark, input]) element.classList.toggle("selected", other === number);
    }
    const doubts = doubtful(number);
    const digits = number.digits.map((digit) => {
      const shape = [digit.image.length, digit.image[0].length];
      return make(
        "figure",
        { class: doubts.includes(digit) && "doubt" },
        paint(make("canvas", { class: "picture" }), digit.image.flat(), shape, (value) =>
          inkOnNight(value / 2),
        ),
        make("figcaption", {}, make("b", {}, digit.text), ` ${percent(digit.confidence, 0)}`),
        say(
          "read.runner-up",
          { digit: digit.runner_up, share: percent(digit.runner_up_confidence, 0) },
          "small",
        ),
      );
    });
    this.detail.replaceChildren(say("read.seen", {}, "h3"), make("div", {}, digits));
  }
}

function byLine(numbers) {
  const lines = [];
  for (const number of numbers) (lines[number.line] ??= []).push(number);
  return lines.filter(Boolean);
}

/** The digits to look at first in an unsure number: the least certain, and any nearly as weak. */
function doubtful({ unsure, digits }) {
  const most = Math.max(...digits.map((digit) => 1 - digit.confidence));
  return unsure ? digits.filter((digit) => 1 - digit.confidence >= most / 2) : [];
}
