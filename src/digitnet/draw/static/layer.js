// One hidden layer as a grid of dots, each shaded by its neuron's output.

import { ARROWS, clamp, make } from "./dom.js";
import { signed } from "./shades.js";
import { msg } from "./text.js";

const LARGEST_CELL = 26;
const AT_REST = [229, 233, 241];

export class LayerGrid {
  #values = null;
  #selected = null;

  constructor(number, units, select) {
    this.units = units;
    const label = msg("Layer {number}. The arrow keys select a neuron.", { number });
    this.canvas = make("canvas", { tabindex: 0, role: "application", "aria-label": label });
    this.element = make("div", { class: "grid" }, this.canvas);
    let cursor = null; // ahead of #selected, which waits for the next frame
    this.canvas.onfocus = () => (cursor = this.#selected);
    this.canvas.onclick = ({ offsetX, offsetY }) => {
      const unit = Math.floor(offsetY / this.cell) * this.columns + Math.floor(offsetX / this.cell);
      if (unit >= 0 && unit < units) select((cursor = unit));
    };
    this.canvas.onkeydown = (event) => {
      if (!(event.key in ARROWS)) return;
      const [across, down] = ARROWS[event.key];
      event.preventDefault();
      cursor = cursor === null ? 0 : clamp(cursor + across + down * this.columns, 0, units - 1);
      select(cursor);
    };
  }

  /** Take the largest cells with which every unit fits the box. */
  fit() {
    const { clientWidth: width, clientHeight: height } = this.element;
    this.cell = 0;
    for (let columns = 1; columns <= this.units; columns++) {
      const cell = Math.min(width / columns, height / Math.ceil(this.units / columns), LARGEST_CELL);
      const isEven = this.units % columns === 0; // a full last row is worth slightly smaller cells
      const merit = cell * (isEven ? 1.2 : 1);
      if (!this.cell || merit > this.merit) Object.assign(this, { cell, columns, merit });
    }
    const size = [this.columns * this.cell, Math.ceil(this.units / this.columns) * this.cell];
    [this.canvas.style.width, this.canvas.style.height] = size.map((side) => `${side}px`);
    [this.canvas.width, this.canvas.height] = size.map((side) => Math.round(side * devicePixelRatio));
    this.show(this.#values, this.#selected);
  }

  show(values, selected) {
    this.#values = values;
    this.#selected = selected;
    if (!this.cell) return;
    const context = this.canvas.getContext("2d");
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(
      0,
      0,
      this.canvas.width / devicePixelRatio + 1,
      this.canvas.height / devicePixelRatio + 1,
    );
    const dots = new Map(); // one path for each shade, since a layer may have thousands of units
    const radius = 0.41 * this.cell;
    for (let unit = 0; unit < this.units; unit++) {
      const value = values?.[unit] ?? 0;
      if (!dots.has(value)) dots.set(value, new Path2D());
      const [x, y] = this.centre(unit);
      if (radius < 3) dots.get(value).rect(x - radius, y - radius, 2 * radius, 2 * radius);
      else dots.get(value).roundRect(x - radius, y - radius, 2 * radius, 2 * radius, radius);
    }
    for (const [value, path] of dots) {
      context.fillStyle = `rgb(${signed(value, AT_REST)})`;
      context.fill(path);
    }
    if (selected === null) return;
    Object.assign(context, { strokeStyle: "#14213a", lineWidth: 2.5 });
    context.beginPath();
    context.arc(...this.centre(selected), Math.max(radius, 4), 0, 2 * Math.PI);
    context.stroke();
  }

  /** Where a unit is on the canvas. */
  centre(unit) {
    return [((unit % this.columns) + 0.5) * this.cell, (Math.floor(unit / this.columns) + 0.5) * this.cell];
  }
}
