// The Draw tab: sends each change of the drawing, and shows what the network made of it.

import { byId, make, percent, thousands } from "../dom.js";
import { ask, coalesced } from "../server.js";
import { decode, paint, signed } from "../shades.js";
import { say, text } from "../text.js";
import { runName } from "../train/runs.js";
import { Network } from "./network.js";
import { showNeuron } from "./neuron.js";
import { Pad } from "./pad.js";

const DETECTORS = 9;

export class DrawTab {
  #selected = null; // {layer, unit}; with none, the answer's neuron is shown
  #offered = "";
  #refresh = coalesced(() => this.#trace());

  constructor(studio) {
    this.studio = studio;
    this.pad = new Pad(byId("pad"), byId("pen-tip"), this.#refresh);
    this.network = new Network(byId("network"), (layer, unit) => this.#select({ layer, unit }));
    this.detectors = Array.from({ length: DETECTORS }, () =>
      make("button", {}, make("canvas", { class: "picture" }), make("span")),
    );
    byId("detectors").append(...this.detectors);
    byId("kept").append(say("keep.about", { folder: studio.digits }));
    byId("model").append(make("option", { value: 0 }, studio.model));

    byId("clear").onclick = () => this.pad.clear();
    byId("example").onclick = () => this.#showExample();
    byId("follow").onclick = () => this.#select(null);
    byId("model").onchange = () => this.use(Number(byId("model").value));
    byId("keep").onsubmit = (event) => {
      event.preventDefault();
      this.#keep();
    };
    byId("pad").addEventListener("keydown", (event) => {
      if (/^\d$/.test(event.key) && !event.ctrlKey && !event.metaKey) this.#showExample(event.key);
    });
    this.use(0).then(() => this.pad.empty && this.#showExample());
  }

  /** List the runs that have a model. */
  offer(runs) {
    const finished = runs.filter((run) => run.has_model);
    const numbers = finished.map((run) => run.number);
    if (String(numbers) === this.#offered) return;
    this.#offered = String(numbers);
    const options = finished.map((run) =>
      make("option", { value: run.number }, `${run.number} · `, runName(run)),
    );
    byId("model").replaceChildren(byId("model").firstChild, ...options);
    if (this.model?.number && !numbers.includes(this.model.number)) this.use(0);
    else byId("model").value = this.model?.number ?? 0;
  }

  async use(number) {
    const model = (this.model = { number, ...(await ask(`models/${number}`)) });
    byId("model").value = number;
    const values = {
      widths: model.widths.join("–"),
      count: thousands(model.parameters),
      members: model.members,
    };
    byId("model-facts").replaceChildren(say(model.members > 1 ? "draw.committee" : "draw.facts", values));
    byId("label").replaceChildren(
      ...model.classes.map((name, position) => make("option", { value: position }, name)),
    );
    byId("answer").textContent = "";
    this.network.setModel(model);
    this.#select(null);
  }

  #select(neuron) {
    this.#selected = neuron;
    byId("follow").hidden = !neuron;
    this.#refresh();
  }

  async #showExample(label) {
    const { pixels, shape } = await ask(`example${label ? `?label=${label}` : ""}`);
    this.pad.showExample(decode(pixels), shape);
  }

  async #trace() {
    const model = this.model;
    if (!model) return;
    const path = `models/${model.number}/trace?${new URLSearchParams(this.#selected ?? {})}`;
    const trace = this.pad.empty ? null : await ask(path, this.pad.pixels());
    if (model === this.model) this.#show(trace);
  }

  #show(trace) {
    const { model } = this;
    this.network.show(trace);
    const answer = trace ? model.classes[trace.answer] : "";
    if (byId("answer").textContent !== answer) {
      byId("answer").textContent = answer;
      byId("label").value = trace?.answer ?? 0;
    }
    byId("answer").classList.toggle("long", answer.length > 2);
    byId("confidence").textContent = trace ? percent(trace.probabilities[trace.answer]) : "";
    byId("keep-button").disabled = !this.pad.isOwnDrawing;

    const blank = new Int8Array(model.shape[0] * model.shape[1]);
    const ink = trace ? decode(trace.pixels) : blank;
    const overInk = (value, n) =>
      signed(
        value,
        [243, 245, 249].map((shade) => shade - ink[n] / 5),
      );
    paint(byId("evidence"), trace ? decode(trace.evidence) : blank, model.shape, overInk);

    this.detectors.forEach((button, n) => {
      const detector = trace?.detectors[n];
      paint(button.firstChild, detector ? decode(detector.weights) : blank, model.shape);
      button.lastChild.textContent = detector?.unit ?? "";
      button.disabled = !detector;
      button.ariaLabel = text("neuron.unit", { unit: detector?.unit ?? "" });
      button.ariaPressed = trace?.neuron.layer === 1 && trace.neuron.unit === detector?.unit;
      button.onclick = () => this.#select({ layer: 1, unit: detector.unit });
    });

    showNeuron(trace?.neuron, model);
  }

  async #keep() {
    byId("keep-button").disabled = true;
    try {
      const saved = await ask(
        `models/${this.model.number}/drawings?label=${byId("label").value}`,
        this.pad.pixels(),
      );
      byId("kept").replaceChildren(say("keep.saved", saved));
      this.pad.clear();
    } finally {
      byId("keep-button").disabled = !this.pad.isOwnDrawing;
    }
  }
}
