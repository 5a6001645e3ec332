// The diagram: the input, each hidden layer, the scores, and lines for the products that count most.

import { make, makeSvg, percent } from "../dom.js";
import { BLUE, ORANGE, decode, inkOnNight, paint } from "../shades.js";
import { labelled, say } from "../text.js";
import { LayerGrid } from "./layer.js";

const MOST_SCORES = 10; // of more classes, the likeliest are shown
export const ACTIVATION_NAMES = { relu: "ReLU", gelu: "GELU", sigmoid: "sigmoid", tanh: "tanh", none: "" };

const column = (kind, title, about, body) =>
  make("div", { class: `column ${kind}` }, make("h3", {}, title), make("p", { class: "quiet" }, about), body);

export class Network {
  #trace = null;

  /** `select(layer, unit)` is called when the user picks a neuron. */
  constructor(element, select) {
    Object.assign(this, { element, select, grids: [] });
    new ResizeObserver(() => this.#fit()).observe(element);
  }

  setModel(model) {
    const { widths, shape, classes } = (this.model = model);
    this.#trace = null;
    this.lines = makeSvg("svg", { "aria-hidden": "true" });
    this.input = make("canvas", { id: "input", class: "picture", role: "img", ...labelled("layer.input") });
    this.grids = widths
      .slice(1, -1)
      .map((units, n) => new LayerGrid(n + 1, units, (unit) => this.select(n + 1, unit)));
    this.scores = classes.slice(0, MOST_SCORES).map(() => this.#scoreRow());
    const steps = [model.batchnorm && "BN", ACTIVATION_NAMES[model.activation]].filter(Boolean);
    const size = { size: shape.join("×") };
    this.element.classList.toggle("crowded", this.grids.length > 2);
    const isNarrow = this.grids.length > 4; // too many columns for words
    this.element.replaceChildren(
      this.lines,
      column(
        "input",
        say("layer.input"),
        say(model.deskew ? "layer.deskewed" : "layer.pixels", size),
        make("div", {}, this.input),
      ),
      ...this.grids.map((grid, n) =>
        isNarrow
          ? column("hidden", n + 1, grid.units, grid.element)
          : column(
              "hidden",
              say("layer.hidden", { number: n + 1 }),
              [grid.units, ...steps].join(" · "),
              grid.element,
            ),
      ),
      column(
        "output",
        say("layer.output"),
        say("layer.scores", { count: classes.length }),
        make("div", { id: "scores" }, this.scores),
      ),
    );
    this.#fit();
  }

  /** With no trace, the network is at rest. */
  show(trace) {
    this.#trace = trace;
    const { shape, classes } = this.model;
    const selected = (layer) => (trace?.neuron.layer === layer ? trace.neuron.unit : null);
    paint(this.input, trace ? decode(trace.pixels) : new Int8Array(shape[0] * shape[1]), shape, inkOnNight);
    this.grids.forEach((grid, n) => grid.show(trace && decode(trace.hidden[n]), selected(n + 1)));

    const chance = (unit) => trace?.probabilities[unit] ?? 0;
    const selectedClass = selected(this.grids.length + 1);
    const rank = (unit) => (unit === selectedClass ? 2 : chance(unit));
    this.shown = [...classes.keys()]
      .sort((a, b) => rank(b) - rank(a))
      .slice(0, MOST_SCORES)
      .sort((a, b) => a - b);
    this.scores.forEach((row, n) => {
      const unit = this.shown[n];
      const [name, bar, share] = row.children;
      name.textContent = classes[unit];
      bar.style.setProperty("--chance", percent(chance(unit)));
      share.textContent = trace ? percent(chance(unit)) : "";
      row.classList.toggle("answer", unit === trace?.answer);
      row.setAttribute("aria-pressed", unit === selectedClass);
    });
    this.#drawLines();
  }

  #scoreRow() {
    const row = make(
      "button",
      { class: "score" },
      make("b"),
      make("span", { class: "bar" }, make("i")),
      make("span"),
    );
    row.onclick = () => this.select(this.grids.length + 1, this.shown[this.scores.indexOf(row)]);
    return row;
  }

  #fit() {
    if (!this.model) return;
    for (const grid of this.grids) grid.fit();
    this.show(this.#trace);
  }

  #drawLines() {
    if (!this.element.clientWidth) return;
    const origin = this.lines.getBoundingClientRect();
    const isUpright = (this.isUpright = getComputedStyle(this.element).flexDirection === "column");
    const place = (layer, unit) => this.#place(layer, unit).map((at, n) => at - [origin.left, origin.top][n]);
    const lines = (this.#trace?.links ?? []).map(([layer, source, unit, strength]) => {
      const [[x0, y0], [x1, y1]] = [place(layer - 1, source), place(layer, unit)];
      const [x, y] = [(x0 + x1) / 2, (y0 + y1) / 2];
      return makeSvg("path", {
        d: `M${x0},${y0} C${isUpright ? [x0, y, x1, y] : [x, y0, x, y1]} ${x1},${y1}`,
        stroke: `rgb(${strength < 0 ? ORANGE : BLUE})`,
        "stroke-width": 0.4 + 2.2 * Math.abs(strength) ** 1.5,
        "stroke-opacity": 0.15 + 0.45 * Math.abs(strength),
      });
    });
    this.lines.replaceChildren(...lines);
  }

  /** Where a unit is in the window. Layer 0 is the input. */
  #place(layer, unit) {
    if (this.grids[layer - 1]) return this.grids[layer - 1].place(unit);
    if (layer > 0) {
      const box = this.scores[this.shown.indexOf(unit)].firstChild.getBoundingClientRect();
      return this.isUpright ? [box.left + box.width / 2, box.top] : [box.left, box.top + box.height / 2];
    }
    const [height, width] = this.model.shape;
    const box = this.input.getBoundingClientRect();
    const [x, y] = [((unit % width) + 0.5) / width, (Math.floor(unit / width) + 0.5) / height];
    return [box.left + x * box.width, box.top + y * box.height];
  }
}
