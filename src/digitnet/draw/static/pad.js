// The surface that takes a drawing, by mouse, pen, touch or keyboard. It holds strokes, or else an example.

import { ARROWS, clamp, make } from "./dom.js";
import { PEN } from "./framing.js";
import { inkOnNight, paint } from "./shades.js";

const PAD_PIXELS = 560; // along the longer side
const KEY_STEP = 0.05;

export class Pad {
  strokes = [];
  example = null; // pixels; the first stroke replaces them
  #isDown = false;
  #tip = [0.5, 0.2]; // the keyboard's pen, as fractions of the width and height

  constructor(canvas, tipMark, changed) {
    Object.assign(this, { canvas, tipMark, changed });
    canvas.onpointerdown = (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      canvas.setPointerCapture(event.pointerId);
      this.#begin(this.#place(event));
    };
    canvas.onpointermove = (event) => {
      if (!event.isPrimary || !canvas.hasPointerCapture(event.pointerId) || !this.#isDown) return;
      const moves = event.getCoalescedEvents?.() ?? [];
      for (const move of moves.length ? moves : [event]) this.#extend(this.#place(move));
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => (this.#isDown &&= !event.isPrimary);
    canvas.onkeydown = (event) => this.#press(event);
  }

  /** Take the proportions of the model's images. Strokes stay, if they still fit. */
  setShape(shape) {
    const [height, width] = shape.map((side) => Math.ceil((side * PAD_PIXELS) / Math.max(...shape)));
    const fits = height === this.canvas.height && width === this.canvas.width;
    this.shape = shape;
    Object.assign(this.canvas, { height, width });
    this.canvas.parentElement.style.setProperty("--aspect", width / height);
    this.set({ strokes: fits ? this.strokes : [] });
  }

  /** With nothing given, the pad is cleared. */
  set({ strokes = [], example = null } = {}) {
    Object.assign(this, { strokes, example });
    this.#isDown = false;
    this.#showTip();
    this.changed();
  }

  redraw() {
    const context = this.canvas.getContext("2d");
    const { width, height } = this.canvas;
    context.clearRect(0, 0, width, height);
    context.imageSmoothingQuality = "high";
    if (this.example)
      context.drawImage(paint(make("canvas"), this.example, this.shape, inkOnNight), 0, 0, width, height);
    this.drawStrokes(context, "white");
  }

  drawStrokes(context, strokeStyle) {
    const unit = Math.min(context.canvas.width, context.canvas.height);
    Object.assign(context, { strokeStyle, lineWidth: PEN * unit, lineCap: "round", lineJoin: "round" });
    context.beginPath();
    for (const stroke of this.strokes) {
      context.moveTo(stroke[0][0] * unit + 0.01, stroke[0][1] * unit); // a line of no length is not drawn
      for (const [x, y] of stroke) context.lineTo(x * unit, y * unit);
    }
    context.stroke();
  }

  #place({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect();
    return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  }

  #begin(place) {
    this.example = null;
    this.#isDown = true;
    this.strokes.push([]);
    this.#extend(place);
  }

  #extend(place) {
    const sides = [this.shape[1], this.shape[0]];
    this.strokes.at(-1).push(place.map((at, axis) => (clamp(at, 0, 1) * sides[axis]) / Math.min(...sides)));
    this.changed();
  }

  #press(event) {
    if (event.key in ARROWS) {
      this.#tip = this.#tip.map((at, axis) => clamp(at + KEY_STEP * ARROWS[event.key][axis], 0.05, 0.95));
      if (this.#isDown) this.#extend(this.#tip);
    } else if (event.key === " ") {
      if (this.#isDown) this.#isDown = false;
      else this.#begin(this.#tip);
    } else if (event.key === "Delete" || event.key === "Backspace") this.set();
    else return;
    event.preventDefault();
    this.#showTip();
  }

  #showTip() {
    Object.assign(this.tipMark.style, { left: `${100 * this.#tip[0]}%`, top: `${100 * this.#tip[1]}%` });
    this.tipMark.classList.toggle("down", this.#isDown);
  }
}
