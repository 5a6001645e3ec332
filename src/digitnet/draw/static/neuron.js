// One neuron, worked out: inputs times weights as pictures, then in numbers, and the examples that excite it.

import { byId, make, percent, setText } from "./dom.js";
import { largest, total, traceImage } from "./mathematics.js";
import { inkOnNight, paint, toShades } from "./shades.js";
import { msg } from "./text.js";

const TERMS = 4; // of a weighted sum, worked out one by one

function figure(value) {
  const size = Math.abs(value);
  const digits =
    size && (size < 0.001 || size >= 1e5) ? size.toExponential(2) : size.toFixed(size < 100 ? 3 : 1);
  return value < 0 ? `−${digits}` : digits;
}

const bracketed = (value) => (value < 0 ? `(${figure(value)})` : figure(value));
const added = (value) => `${value < 0 ? "−" : "+"} ${figure(Math.abs(value))}`;

function workingLine(name, formula, result, kind, write = figure) {
  const sign = result < 0 ? "negative" : result > 0 && "positive";
  const cells = [
    make("th", { scope: "row" }, name),
    make("td", {}, formula),
    make("td", { class: sign }, write(result)),
  ];
  return make("tr", { class: kind }, cells);
}

function sumLines({ layer, unit, inputs, weights, products }, model, trace) {
  const width = model.shape[1];
  const source = (n) =>
    layer === 1
      ? msg("pixel {row}, {column}", { row: Math.floor(n / width), column: n % width })
      : msg("neuron {unit}", { unit: n });
  const terms = largest(products.map(Math.abs), TERMS);
  const rest = total(products) - total(terms.map((n) => products[n]));
  const count = products.length - terms.length;
  return [
    ...terms.map((n) =>
      workingLine(source(n), `${figure(inputs[n])} × ${bracketed(weights[n])}`, products[n]),
    ),
    count > 0 && workingLine(msg("{count:,} more", { count }), "", rest),
    workingLine(msg("bias"), "b", model.layers[layer - 1].bias[unit]),
    workingLine(msg("sum"), "z = Σ x·w + b", trace.layers[layer - 1].sums[unit], "total"),
  ];
}

function activationLines({ layer, unit }, model, trace) {
  const { mean, spread, gain, shift, title } = model.layers[layer - 1];
  const { normalised, outputs } = trace.layers[layer - 1];
  const norm =
    mean &&
    `(z ${added(-mean[unit])}) ÷ ${figure(spread[unit])} × ${bracketed(gain[unit])} ${added(shift[unit])}`;
  return [
    norm && workingLine("BatchNorm", norm, normalised[unit], "long"),
    title && workingLine(msg("output"), `${title}(${figure(normalised[unit])})`, outputs[unit], "total"),
  ];
}

/** From the sum to the percentage that the diagram shows. */
function probabilityLines({ unit }, { temperature }, { votes, outputs, probabilities, answer }) {
  const vote = `(${votes.map((each, n) => (n ? added : figure)(each[unit])).join(" ")}) ÷ ${votes.length}`;
  const scaled = outputs.map((output) => output / temperature);
  const shift = Math.abs(scaled[answer]) > 10 ? scaled[answer] : 0; // the same fraction, in short numbers
  const powers = scaled.map((value) => Math.exp(value - shift));
  const power = `exp(${figure(scaled[unit])}${shift ? ` ${added(-shift)}` : ""})`;
  return [
    votes.length > 1 && workingLine(msg("vote"), vote, outputs[unit], "long"),
    temperature !== 1 &&
      workingLine(msg("temperature"), `${figure(outputs[unit])} ÷ ${figure(temperature)}`, scaled[unit]),
    workingLine("softmax", power, powers[unit]),
    workingLine(msg("all classes"), "Σ exp", total(powers)),
    workingLine(
      msg("probability"),
      `${figure(powers[unit])} ÷ ${figure(total(powers))}`,
      probabilities[unit],
      "total",
      percent,
    ),
  ];
}

/** With no neuron, the card is empty. */
export function showNeuron(neuron, model, trace) {
  const side = neuron && Math.ceil(Math.sqrt(neuron.inputs.length));
  const shape = neuron?.layer > 1 ? [side, side] : model.shape;
  const pictures = byId("neuron").querySelectorAll(".product canvas");
  ["inputs", "weights", "products"].forEach((name, n) =>
    paint(pictures[n], toShades(neuron?.[name] ?? []), shape),
  );
  if (!neuron) {
    setText(byId("neuron-title"), msg("Inside one neuron"));
    return byId("working").replaceChildren();
  }
  const isOutput = neuron.layer === model.layers.length;
  const title = isOutput
    ? msg("Inside the output neuron for {name}", { name: model.classes[neuron.unit] })
    : msg("Inside neuron {unit} of layer {layer}", neuron);
  setText(byId("neuron-title"), title);
  const lines = [sumLines, isOutput ? probabilityLines : activationLines].flatMap((part) =>
    part(neuron, model, trace),
  );
  byId("working").replaceChildren(...lines.filter(Boolean));
}

/** The examples that give a neuron its largest outputs. `pick(image)` is called when the user picks one. */
export function showStrongest(neuron, model, pick) {
  const { images = [], strongest } = model.examples ?? {};
  const firstNetwork = { ...model, members: [model.layers] };
  const found = (neuron && strongest ? strongest[neuron.layer - 1][neuron.unit] : []).map((n) => ({
    image: images[n],
    output: traceImage(firstNetwork, images[n]).layers[neuron.layer - 1].outputs[neuron.unit],
  }));
  const active = found.filter(({ output }) => output !== 0);
  const count = images.length;
  const title = active.length
    ? msg("Of {count:,} examples, these excite it most", { count })
    : msg("None of {count:,} examples turns it on", { count });
  byId("strongest-title").textContent = found.length ? title : "";
  const button = ({ image, output }) =>
    make(
      "button",
      { onclick: () => pick(image), title: msg("Put this example on the pad") },
      paint(make("canvas", { class: "picture" }), image, model.shape, inkOnNight),
      output.toFixed(Math.abs(output) < 100 ? 2 : 0).replace("-", "−"),
    );
  byId("strongest").replaceChildren(...active.map(button));
}
