// One neuron, worked out: inputs times weights as pictures, and then the sum in numbers.

import { byId, make } from "../dom.js";
import { decode, paint } from "../shades.js";
import { say } from "../text.js";
import { ACTIVATION_NAMES } from "./network.js";

function number(value) {
  const size = Math.abs(value);
  const digits =
    size && (size < 0.001 || size >= 1e5) ? size.toExponential(1) : size.toFixed(size < 100 ? 3 : 1);
  return value < 0 ? `−${digits}` : digits;
}

const bracketed = (value) => (value < 0 ? `(${number(value)})` : number(value));
const added = (value) => `${value < 0 ? "−" : "+"} ${number(Math.abs(value))}`;

function line(name, formula, result, kind) {
  const sign = result < 0 ? "negative" : result > 0 && "positive";
  const cells = [
    make("th", { scope: "row" }, name),
    make("td", {}, formula),
    make("td", { class: sign }, number(result)),
  ];
  return make("tr", { class: kind }, cells);
}

function working(neuron, model) {
  const width = model.shape[1];
  const source = (n) =>
    neuron.layer === 1
      ? say("neuron.pixel", { row: Math.floor(n / width), column: n % width })
      : say("neuron.unit", { unit: n });
  const lines = neuron.terms.map(([n, x, w, product]) =>
    line(source(n), `${number(x)} × ${bracketed(w)}`, product),
  );
  const others = model.widths[neuron.layer - 1] - neuron.terms.length;
  if (others) lines.push(line(say("neuron.rest", { count: others }), "", neuron.rest));
  lines.push(
    line(say("neuron.bias"), "b", neuron.bias),
    line(say("neuron.sum"), "z = Σ x·w + b", neuron.sum, "total"),
  );
  if (neuron.normalisation) {
    const { mean, spread, gain, shift, result } = neuron.normalisation;
    const formula = `(z ${added(-mean)}) ÷ ${number(spread)} × ${bracketed(gain)} ${added(shift)}`;
    lines.push(line("BatchNorm", formula, result, "norm"));
  }
  if (neuron.activation !== "none") {
    const formula = `${ACTIVATION_NAMES[neuron.activation]}(${number(neuron.normalisation?.result ?? neuron.sum)})`;
    lines.push(line(say("neuron.result"), formula, neuron.output, "total"));
  }
  return lines;
}

function title(neuron, model) {
  if (!neuron) return say("neuron.title");
  const { layer, unit } = neuron;
  const isOutput = layer === model.widths.length - 1;
  return isOutput
    ? say("neuron.output", { name: model.classes[unit] })
    : say("neuron.hidden", { layer, unit });
}

/** With no neuron, the card is empty. */
export function showNeuron(neuron, model) {
  const side = neuron && Math.ceil(Math.sqrt(model.widths[neuron.layer - 1]));
  const shape = neuron?.layer > 1 ? [side, side] : model.shape;
  byId("neuron")
    .querySelectorAll("canvas")
    .forEach((canvas, n) => paint(canvas, decode(neuron?.pictures[n] ?? ""), shape));
  byId("neuron-title").replaceChildren(title(neuron, model));
  byId("working").replaceChildren(...(neuron ? working(neuron, model) : []));
}
