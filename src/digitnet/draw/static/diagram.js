// The diagram: the input, each hidden layer, the scores, and lines for the products that count most.

import { make, makeSvg, percent, setText } from "./dom.js";
import { LayerGrid } from "./layer.js";
import { largest, neuronOf } from "./mathematics.js";
import { BLUE, ORANGE, inkOnNight, paint, toShades } from "./shades.js";
import { msg } from "./text.js";

const MOST_SCORES = 10; // of more classes, the likeliest are shown
const [LINKS, FOLLOWED] = [30, 3]; // lines drawn into a layer; how many of them are followed further back
const STRENGTHS = 6; // widths of line

/** The largest products, from a neuron back to the pixels. A link's strength runs from -1 to 1. */
function strongestLinks(model, trace, neuron) {
  const links = [];
  for (let layer = neuron.layer, units = [neuron.unit]; layer > 0; layer--) {
    const found = units.flatMap((unit) => {
      const { products } = neuronOf(model, trace, layer, unit);
      const sources = largest(products.map(Math.abs), LINKS / units.length);
      return sources.map((source) => ({ layer, source, unit, product: products[source] }));
    });
    found.sort((a, b) => Math.abs(b.product) - Math.abs(a.product));
    const full = Math.abs(found[0].product);
    links.push(
      ...found.filter((link) => link.product).map((link) => ({ ...link, strength: link.product / full })),
    );
    units = [...new Set(found.map((link) => link.source))].slice(0, FOLLOWED);
  }
  return links;
}

const column = (kind, title, about, body) =>
  make("div", { class: `column ${kind}` }, make("h3", {}, title), make("p", { class: "quiet" }, about), body);

export class Diagram {
  #trace = null;
  #neuron = null;

  /** `select(layer, unit)` is called when the user picks a neuron. */
  constructor(element, select) {
    Object.assign(this, { element, select, grids: [] });
    new ResizeObserver(() => this.#fit()).observe(element);
  }

  setModel(model) {
    const { widths, shape, classes } = (this.model = model);
    this.#trace = this.#neuron = null;
    this.lines = makeSvg("svg", { "aria-hidden": "true" });
    this.input = make("canvas", { id: "input", class: "picture", role: "img", "aria-label": msg("Input") });
    this.grids = widths
      .slice(1, -1)
      .map((units, n) => new LayerGrid(n + 1, units, (unit) => this.select(n + 1, unit)));
    this.scores = classes.slice(0, MOST_SCORES).map(() => this.#scoreRow());
    const steps = (n) => [model.layers[n].mean && "BN", model.layers[n].title].filter(Boolean);
    const size = { size: shape.join("×") };
    this.element.classList.toggle("crowded", this.grids.length > 2);
    const isNarrow = this.grids.length > 4; // too many columns for words
    this.element.replaceChildren(
      this.lines,
      column(
        "input",
        msg("Input"),
        model.deskew ? msg("{size}, deskewed", size) : msg("{size} pixels", size),
        make("div", {}, this.input),
      ),
      ...this.grids.map((grid, n) =>
        isNarrow
          ? column("hidden", n + 1, grid.units, grid.element)
          : column(
              "hidden",
              msg("Layer {number}", { number: n + 1 }),
              [grid.units, ...steps(n)].join(" · "),
              grid.element,
            ),
      ),
      column(
        "output",
        msg("Output"),
        msg("{count:,} probabilities", { count: classes.length }),
        make("div", { id: "scores" }, this.scores),
      ),
    );
    this.#fit();
  }

  /** With no trace, the network is at rest. */
  show(trace, neuron) {
    this.#trace = trace;
    this.#neuron = neuron;
    const { shape, classes } = this.model;
    const selected = (layer) => (neuron?.layer === layer ? neuron.unit : null);
    paint(this.input, trace?.pixels ?? new Uint8Array(shape[0] * shape[1]), shape, inkOnNight);
    this.grids.forEach((grid, n) => grid.show(trace && toShades(trace.layers[n].outputs), selected(n + 1)));

    const chance = (unit) => trace?.probabilities[unit] ?? 0;
    const selectedClass = selected(this.grids.length + 1);
    const rank = (unit) => (unit === selectedClass ? 2 : chance(unit));
    this.shown = [...classes.keys()]
      .sort((a, b) => rank(b) - rank(a))
      .slice(0, MOST_SCORES)
      .sort((a, b) => a - b);
    this.scores.forEach((row, n) => {
      const unit = this.shown[n];
      const [name, bar, figure] = row.children;
      setText(name, classes[unit]);
      bar.style.setProperty("--chance", percent(chance(unit)));
      setText(figure, trace ? percent(chance(unit)) : "");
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
    this.show(this.#trace, this.#neuron);
  }

  /** Lines of about one strength make one path, which costs the browser far less than a path for each. */
  #drawLines() {
    if (!this.element.clientWidth) return;
    const isUpright = getComputedStyle(this.element).flexDirection === "column";
    const places = this.#places(isUpright);
    const paths = new Map();
    for (const link of this.#trace ? strongestLinks(this.model, this.#trace, this.#neuron) : []) {
      const [[x0, y0], [x1, y1]] = [places[link.layer - 1](link.source), places[link.layer](link.unit)].map(
        (point) => point.map(Math.round),
      );
      const [x, y] = [(x0 + x1) / 2, (y0 + y1) / 2];
      const strength =
        (Math.sign(link.strength) * Math.ceil(Math.abs(link.strength) * STRENGTHS)) / STRENGTHS;
      const curve = `M${x0},${y0} C${isUpright ? [x0, y, x1, y] : [x, y0, x, y1]} ${x1},${y1}`;
      paths.set(strength, (paths.get(strength) ?? "") + curve);
    }
    const line = ([strength, d]) =>
      makeSvg("path", {
        d,
        stroke: `rgb(${strength < 0 ? ORANGE : BLUE})`,
        "stroke-width": 0.4 + 2 * Math.abs(strength) ** 1.5,
        "stroke-opacity": 0.15 + 0.45 * Math.abs(strength),
      });
    this.lines.replaceChildren(...[...paths].map(line));
  }

  /** For each layer, from the input on, a function that gives a unit's place among the lines. */
  #places(isUpright) {
    const origin = this.lines.getBoundingClientRect();
    const boxOf = (element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      return { x: x - origin.x, y: y - origin.y, width, height };
    };
    const [rows, columns] = this.model.shape;
    const input = boxOf(this.input);
    const pixel = (unit) => [
      input.x + (((unit % columns) + 0.5) * input.width) / columns,
      input.y + ((Math.floor(unit / columns) + 0.5) * input.height) / rows,
    ];
    const neurons = this.grids.map((grid) => {
      const { x, y } = boxOf(grid.canvas);
      return (unit) => grid.centre(unit).map((at, axis) => at + [x, y][axis]);
    });
    const score = (unit) => {
      const { x, y, width, height } = boxOf(this.scores[this.shown.indexOf(unit)].firstChild);
      return isUpright ? [x + width / 2, y] : [x, y + height / 2];
    };
    return [pixel, ...neurons, score];
  }
}
