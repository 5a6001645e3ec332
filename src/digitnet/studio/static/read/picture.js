// A page's picture, turned upright, with a box on each entry; and the selected entry's handwriting, enlarged.

import { byId, clamp, make, makeSvg, percent } from "../../draw/dom.js";
import { msg } from "../../draw/text.js";
import { entryAt, places, stateOf } from "./sheet.js";

const [ZOOM_STEP, MOST_ZOOM] = [1.5, 8];
const LEAST_DRAG = 8; // pixels on the screen

const grown = ({ x, y, width, height }, by) => ({
  x: x - by,
  y: y - by,
  width: width + 2 * by,
  height: height + 2 * by,
});
const viewOf = ({ x, y, width, height }) => `${x} ${y} ${width} ${height}`;

/** The rectangle around a box once `matrix` has moved it. */
function moved([left, top, right, bottom], matrix) {
  const corners = [left, right].flatMap((x) => [top, bottom].map((y) => matrix.transformPoint({ x, y })));
  const [xs, ys] = [corners.map(({ x }) => x), corners.map(({ y }) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

/** The digits to look at first in an unsure number: the least certain, and any nearly as weak. */
function weakDigits(entry, digits) {
  const most = Math.max(...digits.map((digit) => 1 - digit.confidence));
  return entry.unsure && !entry.checked ? digits.filter((digit) => 1 - digit.confidence >= most / 2) : [];
}

export class Picture {
  #zoom = 1;
  #marks = new Map(); // by place

  /** `pick(place)` is called for a click on an entry, and `add(box)` for a box around something else. */
  constructor({ sheet, seen, path }, { pick, add }) {
    Object.assign(this, { sheet, seen, pick, add });
    const { width, height, rotation } = sheet;
    this.matrix = new DOMMatrix().rotate(-rotation);
    const frame = this.upright([0, 0, width, height]);
    const image = {
      href: `api/${path}/picture`,
      width,
      height,
      transform: `rotate(${-rotation})`,
      preserveAspectRatio: "none",
    };
    this.unit = Math.max(frame.width, 1.3 * frame.height) / 100; // so that marks look alike at any size
    this.layer = makeSvg("g");
    this.svg = makeSvg(
      "svg",
      { viewBox: viewOf(frame), "aria-hidden": "true" },
      makeSvg("image", image),
      this.layer,
    );
    this.svg.style.setProperty("--aspect", frame.width / frame.height);
    this.svg.onpointerdown = (event) =>
      event.pointerType !== "touch" && event.button === 0 && this.#drag(event);
    byId("viewer").replaceChildren(this.svg);
    byId("enlarged").replaceChildren(makeSvg("image", image), (this.outline = makeSvg("rect")));
    byId("zoom-in").onclick = () => this.#zoomBy(ZOOM_STEP);
    byId("zoom-out").onclick = () => this.#zoomBy(1 / ZOOM_STEP);
  }

  upright = (box) => moved(box, this.matrix);

  showAll() {
    const skipped = this.sheet.skipped.map((box) =>
      makeSvg("rect", { class: "skipped", ...this.upright(box), onclick: () => this.add(box) }),
    );
    this.#marks = new Map(
      places(this.sheet).map((place) => [String(place), makeSvg("g", { onclick: () => this.pick(place) })]),
    );
    this.layer.replaceChildren(...skipped, ...this.#marks.values());
    for (const place of places(this.sheet)) this.show(place);
  }

  show(place) {
    const entry = entryAt(this.sheet, place);
    const isCell = this.sheet.blocks[place[0]].table;
    const box = grown(this.upright(entry.box), (isCell ? -0.15 : 0.6) * this.unit);
    const size = clamp(0.4 * box.height, 1.4 * this.unit, 3 * this.unit);
    const label = { x: box.x, y: box.y - 0.25 * size, "font-size": size, "stroke-width": size / 4 };
    const mark = this.#marks.get(String(place));
    mark.dataset.state = stateOf(entry);
    mark.classList.toggle("cell", isCell);
    mark.replaceChildren(
      ...weakDigits(entry, this.#digits(entry)).map(({ box }) =>
        makeSvg("rect", { class: "doubt", ...this.upright(box) }),
      ),
      makeSvg("rect", { ...box, width: Math.max(box.width, 0), height: Math.max(box.height, 0) }),
      isCell ? "" : makeSvg("text", label, entry.text),
    );
  }

  /** With no place, nothing is selected. */
  select(place) {
    const entry = entryAt(this.sheet, place);
    this.layer.querySelector(".selected")?.classList.remove("selected");
    this.#marks.get(String(place))?.classList.add("selected");
    byId("detail").classList.toggle("blank", !entry);
    if (!entry) return;
    this.#centre();
    const box = this.upright(entry.box);
    byId("enlarged").setAttribute("viewBox", viewOf(grown(box, 0.3 * Math.min(box.width, box.height) + 1)));
    for (const [name, value] of Object.entries(box)) this.outline.setAttribute(name, value);
    const weak = weakDigits(entry, this.#digits(entry));
    const figures = this.#digits(entry).map((digit) =>
      make(
        "figure",
        { class: weak.includes(digit) && "doubt" },
        make("img", { class: "picture", src: digit.image, alt: "" }),
        make("figcaption", {}, make("b", {}, digit.text), ` ${percent(digit.confidence, 0)}`),
        make(
          "small",
          {},
          msg("or {digit}: {chance}", {
            digit: digit.runner_up,
            chance: percent(digit.runner_up_confidence, 0),
          }),
        ),
      ),
    );
    byId("digits").replaceChildren(...figures);
  }

  #digits(entry) {
    return this.seen[entry.seen]?.digits ?? [];
  }

  #zoomBy(factor) {
    this.svg.style.setProperty("--zoom", (this.#zoom = clamp(this.#zoom * factor, 1, MOST_ZOOM)));
    this.#centre();
  }

  /** If the selected mark is out of sight, scrolls the picture, and never the page. */
  #centre() {
    const mark = this.layer.querySelector(".selected")?.getBoundingClientRect();
    const view = byId("viewer").getBoundingClientRect();
    if (
      !mark ||
      (mark.left >= view.left &&
        mark.right <= view.right &&
        mark.top >= view.top &&
        mark.bottom <= view.bottom)
    )
      return;
    byId("viewer").scrollBy(
      (mark.left + mark.right - view.left - view.right) / 2,
      (mark.top + mark.bottom - view.top - view.bottom) / 2,
    );
  }

  #drag(start) {
    start.preventDefault();
    const band = this.svg.appendChild(makeSvg("rect", { class: "band" }));

    const fromScreen = DOMMatrix.fromMatrix(this.svg.getScreenCTM()).inverse();
    const onScreen = (end) => [start.clientX, start.clientY, end.clientX, end.clientY];
    const dragging = new AbortController();
    const listen = (name, handler) => addEventListener(name, handler, { signal: dragging.signal });
    listen("pointermove", (end) => {
      for (const [name, value] of Object.entries(moved(onScreen(end), fromScreen)))
        band.setAttribute(name, value);
    });
    listen("pointerup", (end) => {
      dragging.abort();
      band.remove();
      if (Math.hypot(end.clientX - start.clientX, end.clientY - start.clientY) < LEAST_DRAG) return;
      const { x, y, width, height } = moved(onScreen(end), this.matrix.inverse().multiply(fromScreen));
      const sides = [this.sheet.width, this.sheet.height];
      const box = [x, y, x + width, y + height].map((at, n) => clamp(Math.round(at), 0, sides[n % 2]));
      setTimeout(() => this.add(box)); // after the click that ends the drag
    });
  }
}
