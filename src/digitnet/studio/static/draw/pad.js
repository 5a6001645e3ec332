// The surface that takes a drawing, by mouse, pen, touch or keyboard. Its ink is the canvas's alpha.

import { make } from "../dom.js";

const PEN = 0.062; // widths and steps are shares of the side
const STEP = 0.05;
const SENT_SIDE = 140;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Pad {
  empty = true;
  #isExample = false; // the first stroke replaces an example
  #stroke = null;
  #tip = [0.5, 0.2];

  constructor(canvas, tipMark, changed) {
    Object.assign(this, { canvas, tipMark, changed, context: canvas.getContext("2d") });
    const ink = { strokeStyle: "white", lineWidth: PEN * canvas.width, lineCap: "round", lineJoin: "round" };
    Object.assign(this.context, ink);
    const small = make("canvas", { width: SENT_SIDE, height: SENT_SIDE });
    this.small = small.getContext("2d", { willReadFrequently: true });

    canvas.onpointerdown = (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      canvas.setPointerCapture(event.pointerId);
      this.#begin(this.#place(event));
    };
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId) || !this.#stroke) return;
      const moves = event.getCoalescedEvents?.() ?? [];
      for (const move of moves.length ? moves : [event]) this.#extend(this.#place(move));
    };
    canvas.onpointerup = canvas.onpointercancel = () => (this.#stroke = null);
    canvas.onkeydown = (event) => this.#press(event);
    this.#showTip();
  }

  clear() {
    this.context.clearRect(0, 0, this.canvas.width, this.canvas.height);
    this.empty = true;
    this.#isExample = false;
    this.#stroke = null;
    this.#showTip();
    this.changed();
  }

  /** Show an image whose values run from 0 to 127. */
  showExample(values, [height, width]) {
    const image = new ImageData(width, height);
    values.forEach((value, n) => image.data.set([255, 255, 255, 2 * value], 4 * n));
    const source = make("canvas", { width, height });
    source.getContext("2d").putImageData(image, 0, 0);
    this.clear();
    this.context.imageSmoothingQuality = "high";
    this.context.drawImage(source, 0, 0, this.canvas.width, this.canvas.height);
    this.empty = false;
    this.#isExample = true;
    this.changed();
  }

  get isOwnDrawing() {
    return !this.empty && !this.#isExample;
  }

  /** A square of grey bytes, dark ink on white. */
  pixels() {
    this.small.clearRect(0, 0, SENT_SIDE, SENT_SIDE);
    this.small.drawImage(this.canvas, 0, 0, SENT_SIDE, SENT_SIDE);
    const { data } = this.small.getImageData(0, 0, SENT_SIDE, SENT_SIDE);
    return new Uint8Array(SENT_SIDE ** 2).map((_, n) => 255 - data[4 * n + 3]);
  }

  #place({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect();
    return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  }

  #begin(point) {
    if (this.#isExample) this.clear();
    this.#stroke = [point[0] + 1e-4, point[1]]; // a line of no length is not drawn
    this.#extend(point);
  }

  #extend(point) {
    const scaled = (place) => place.map((share) => share * this.canvas.width);
    this.context.beginPath();
    this.context.moveTo(...scaled(this.#stroke));
    this.context.lineTo(...scaled(point));
    this.context.stroke();
    this.#stroke = point;
    this.empty = false;
    this.changed();
  }

  #press(event) {
    if (event.key in ARROWS) {
      this.#tip = this.#tip.map((share, n) =>
        Math.min(Math.max(share + STEP * ARROWS[event.key][n], 0.05), 0.95),
      );
      if (this.#stroke) this.#extend(this.#tip);
    } else if (event.key === " ") {
      if (this.#stroke) this.#stroke = null;
      else this.#begin(this.#tip);
    } else if (event.key === "Delete" || event.key === "Backspace") this.clear();
    else return;
    event.preventDefault();
    this.#showTip();
  }

  #showTip() {
    Object.assign(this.tipMark.style, { left: `${100 * this.#tip[0]}%`, top: `${100 * this.#tip[1]}%` });
    this.tipMark.classList.toggle("down", Boolean(this.#stroke));
  }
}
