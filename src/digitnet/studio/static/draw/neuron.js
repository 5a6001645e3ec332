// One neuron, worked out: inputs times weights as pictures, and then the sum in numbers.

import { make } from "../dom.js";
import { decode, paint } from "../shades.js";
import { labelled, say } from "../text.js";
import { ACTIVATION_NAMES } from "./network.js";

function number(value) {
  const size = Math.abs(value);
  const digits = size && (size < 0.001 || size >= 1e5) ? size.toExponential(1) : size.toFixed(size < 100 ? 3 : 1);
  return value < 0 ? `−${digits}` : digits;
}

const bracketed = (value) => (value < 0 ? `(${number(value)})` : number(value));
const added = (value) => `${value < 0 ? "−" : "+"} ${number(Math.abs(value))}`;

function line(name, working, result, kind) {
  const sign = result < 0 ? "negative" : result > 0 && "positive";
  const cells = [make("th", { scope: "row" }, name), make("td", {}, working), make("td", { class: sign }, number(result))];
  return make("tr", { class: kind }, cells);
}

export function neuronTitle({ layer, unit }, model) {
  const isOutput = layer === model.widths.length - 1;
  return isOutput ? say("neuron.output", { name: model.classes[unit] }) : say("neuron.hidden", { layer, unit });
}

export function neuronWorking(neuron, model) {
  const count = model.widths[neuron.layer - 1];
  const side = Math.ceil(Math.sqrt(count));
  const shape = neuron.layer === 1 ? model.shape : [side, side];
  const [inputs, weights, products] = ["inputs", "weights", "products"].map((name, n) => {
    const canvas = make("canvas", { class: "picture", role: "img", ...labelled(`neuron.${name}`) });
    return make("figure", {}, paint(canvas, decode(neuron.pictures[n]), shape), say(`neuron.${name}`, {}, "figcaption"));
  });

  const source = (n) =>
    neuron.layer === 1
      ? say("neuron.pixel", { row: Math.floor(n / shape[1]), column: n % shape[1] })
      : say("neuron.unit", { unit: n });
  const lines = neuron.terms.map(([n, x, w, product]) => line(source(n), `${number(x)} × ${bracketed(w)}`, product));
  const others = count - neuron.terms.length;
  if (others) lines.push(line(say("neuron.rest", { count: others }), "", neuron.rest));
  lines.push(line(say("neuron.bias"), "b", neuron.bias), line(say("neuron.sum"), "z = Σ x·w + b", neuron.sum, "total"));
  if (neuron.normalisation) {
    const { mean, spread, gain, shift, result } = neuron.normalisation;
    const working = `(z ${added(-mean)}) ÷ ${number(spread)} × ${bracketed(gain)} ${added(shift)}`;
    lines.push(line("BatchNorm", working, result, "norm"));
  }
  if (neuron.activation !== "none") {
    const working = `${ACTIVATION_NAMES[neuron.activation]}(${number(neuron.normalisation?.result ?? neuron.sum)})`;
    lines.push(line(say("neuron.result"), working, neuron.output, "total"));
  }
  return [
    make("div", { class: "product" }, inputs, make("b", {}, "×"), weights, make("b", {}, "="), products),
    make("table", {}, make("tbody", {}, lines)),
    say("neuron.about", {}, "p"),
  ];
}
