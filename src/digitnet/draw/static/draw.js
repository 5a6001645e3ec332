// The Draw panel: at each change of the drawing, runs the network and shows what it did.

import { Diagram } from "./diagram.js";
import { byId, make, percent, setText } from "./dom.js";
import { imageOfStrokes } from "./framing.js";
import { largest, neuronOf, pixelEvidence, traceImage } from "./mathematics.js";
import { showNeuron, showStrongest } from "./neuron.js";
import { Pad } from "./pad.js";
import { ZERO, paint, signed, toShades } from "./shades.js";
import { msg } from "./text.js";

const DETECTORS = 9;
const REST_MILLISECONDS = 60; // what needs many passes through the network waits until the pen rests

export class Draw {
  #selected = null; // {layer, unit}; with none, the answer's neuron is shown
  #strongestOf;
  #detected = {};
  #frame;
  #rest;

  /** `answered(trace)` is called after each change; with null, if the pad is empty. */
  constructor(answered = () => {}) {
    this.answered = answered;
    this.pad = new Pad(byId("pad"), byId("pen-tip"), () => this.#refresh());
    this.diagram = new Diagram(byId("network"), (layer, unit) => this.#select({ layer, unit }));
    this.detectors = Array.from({ length: DETECTORS }, () =>
      make("button", {}, make("canvas", { class: "picture" }), make("span")),
    );
    byId("detectors").append(...this.detectors);
    byId("clear").onclick = () => this.pad.set();
    byId("example").onclick = () => this.showExample();
    byId("follow").onclick = () => this.#select(null);
    byId("pad").addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      if (!ctrlKey && !metaKey && key.trim() && this.model?.classes.includes(key)) this.showExample(key);
    });
  }

  setModel(model) {
    const { classes, examples, members, parameters: count } = (this.model = model);
    const widths = model.widths.join("–");
    const areDigits = classes.every((name) => /^\d$/.test(name));
    byId("pen-title").textContent = areDigits ? msg("Draw a digit") : msg("Draw here");
    byId("model-facts").textContent =
      members.length > 1
        ? msg("{members} × {widths} · {count:,} parameters · all vote, and the first is shown", {
            members: members.length,
            widths,
            count,
          })
        : msg("{widths} · {count:,} parameters", { widths, count });
    byId("example").hidden = !examples;
    byId("credit").hidden = !examples?.fromMnist;
    this.#strongestOf = undefined;
    this.diagram.setModel(model);
    this.pad.setShape(model.shape);
    this.#select(null);
    if (!this.pad.strokes.length) this.showExample();
  }

  /** A random one: of the class `name`, or of any. */
  showExample(name) {
    const { images = [], labels } = this.model.examples ?? {};
    const choices = images.filter((_, n) => !name || this.model.classes[labels[n]] === name);
    if (choices.length) this.pad.set({ example: choices[Math.floor(Math.random() * choices.length)] });
  }

  #select(neuron) {
    this.#selected = neuron;
    byId("follow").hidden = !neuron;
    this.#refresh();
  }

  #refresh() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      if (this.model) this.#show();
    });
  }

  #show() {
    const { model, pad } = this;
    pad.redraw();
    const image = pad.example ?? (pad.strokes.length ? imageOfStrokes(pad.strokes, model) : null);
    const trace = image && traceImage(model, image);
    const { layer, unit } = this.#selected ?? { layer: model.layers.length, unit: trace?.answer };
    const neuron = trace && neuronOf(model, trace, layer, unit);

    const answer = trace ? model.classes[trace.answer] : "";
    setText(byId("answer"), answer);
    byId("answer").classList.toggle("long", answer.length > 2);
    byId("confidence").textContent = trace ? percent(trace.probabilities[trace.answer]) : "";
    this.#showDetectors(trace, neuron);
    showNeuron(neuron, model, trace);
    this.diagram.show(trace, neuron);
    this.answered(trace);

    clearTimeout(this.#rest);
    this.#rest = setTimeout(() => this.#showAtRest(model, trace, neuron), REST_MILLISECONDS);
  }

  #showAtRest(model, trace, neuron) {
    const shades = trace ? toShades(pixelEvidence(model, trace)) : new Int8Array(model.widths[0]);
    const overInk = (shade, n) =>
      signed(
        shade,
        ZERO.map((light) => light - (trace?.pixels[n] ?? 0) / 10),
      );
    paint(byId("evidence"), shades, model.shape, overInk);

    const key = neuron && `${neuron.layer} ${neuron.unit}`;
    if (key === this.#strongestOf) return;
    this.#strongestOf = key;
    showStrongest(neuron, model, (example) => {
      this.#select({ layer: neuron.layer, unit: neuron.unit });
      this.pad.set({ example });
    });
  }

  #showDetectors(trace, neuron) {
    const { model } = this;
    const units = trace ? largest(trace.layers[0].outputs, DETECTORS) : [];
    this.detectors.forEach((button, n) => {
      const unit = units[n];
      button.ariaPressed = neuron?.layer === 1 && neuron.unit === unit;
      if (model === this.#detected.model && unit === this.#detected.units[n]) return;
      button.disabled = unit === undefined;
      const shades = button.disabled
        ? new Int8Array(model.widths[0])
        : toShades(neuronOf(model, trace, 1, unit).weights);
      paint(button.firstChild, shades, model.shape);
      button.lastChild.textContent = unit ?? "";
      button.ariaLabel = msg("neuron {unit}", { unit: unit ?? "" });
      button.onclick = () => this.#select({ layer: 1, unit });
    });
    this.#detected = { model, units };
  }
}
