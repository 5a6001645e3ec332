// The network's arithmetic: the twin of `digitnet.trace`, which the tests hold it to.

import { clamp } from "./dom.js";

const sigmoid = (z) => 1 / (1 + Math.exp(-z));

/** Φ(z), by formula 7.1.26 of Abramowitz and Stegun, which is right to seven places. */
function normalProbability(z) {
  const t = 1 / (1 + (0.3275911 * Math.abs(z)) / Math.SQRT2);
  const series = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
  const tail = (t * series * Math.exp((-z * z) / 2)) / 2;
  return z < 0 ? tail : 1 - tail;
}

const ACTIVATIONS = {
  relu: (z) => Math.max(z, 0),
  leaky_relu: (z) => Math.max(z, 0.01 * z),
  elu: (z) => (z > 0 ? z : Math.expm1(z)),
  gelu: (z) => z * normalProbability(z),
  silu: (z) => z * sigmoid(z),
  sigmoid,
  tanh: Math.tanh,
  none: (z) => z,
};

// As in augment/warp_layout.py.
const [MAX_SKEW, VARIANCE_FLOOR, COMMON_WIDTH, NARROWEST] = [1, 0.01, 0.15, 0.1];
const EVIDENCE_STEPS = 16;

export const total = (values) => values.reduce((sum, value) => sum + value, 0);

/** The positions of the `count` largest values, largest first. */
export function largest(values, count) {
  const best = [];
  for (let n = 0; n < values.length; n++) {
    if (best.length === count && values[n] <= values[best[count - 1]]) continue;
    const place = best.findIndex((other) => values[n] > values[other]);
    best.splice(place < 0 ? best.length : place, 0, n);
    best.length = Math.min(best.length, count);
  }
  return best;
}

/** The mean of f(x, y) over an image's ink. */
export function inkMean(pixels, width, f) {
  let sum = 0;
  for (let n = 0; n < pixels.length; n++)
    if (pixels[n]) sum += pixels[n] * f(n % width, Math.floor(n / width));
  return sum / Math.max(total(pixels), 1);
}

/** Centres the ink by mass, shears it upright, and may even out its width. */
function deskewed(pixels, [height, width], evenWidth) {
  const mean = (f) => inkMean(pixels, width, f);
  const [centreX, centreY] = [mean((x) => x), mean((_, y) => y)];
  const xx = mean((x) => (x - centreX) ** 2);
  const xy = mean((x, y) => (x - centreX) * (y - centreY));
  const yy = mean((_, y) => (y - centreY) ** 2);
  const skew = clamp(xy / Math.max(yy, VARIANCE_FLOOR), -MAX_SKEW, MAX_SKEW);
  const upright = (xx - 2 * skew * xy + skew * skew * yy) / (COMMON_WIDTH * width) ** 2;
  const breadth = Math.max(upright, NARROWEST ** 2) ** (evenWidth / 2);

  const at = (x, y) => (x >= 0 && x < width && y >= 0 && y < height ? pixels[y * width + x] : 0);
  return new Float32Array(pixels.length).map((_, n) => {
    const [across, down] = [(n % width) - width / 2, Math.floor(n / width) - height / 2];
    const [x, y] = [centreX + breadth * across + skew * down, centreY + down];
    const [left, top] = [Math.floor(x), Math.floor(y)];
    const onLine = (line) => at(left, line) + (x - left) * (at(left + 1, line) - at(left, line));
    return onLine(top) + (y - top) * (onLine(top + 1) - onLine(top));
  });
}

/** z = W x + b */
function weightedSums({ weights, bias }, inputs) {
  const sums = new Float32Array(bias.length);
  for (let unit = 0, at = 0; unit < sums.length; unit++) {
    let sum = bias[unit];
    for (let n = 0; n < inputs.length; n++) sum += weights[at++] * inputs[n];
    sums[unit] = sum;
  }
  return sums;
}

/** Wᵀ g: from the gradient at a layer's sums to that at its inputs. */
function backThrough({ weights }, gradient) {
  const result = new Float32Array(weights.length / gradient.length);
  for (let unit = 0; unit < gradient.length; unit++) {
    const [part, start] = [gradient[unit], unit * result.length];
    if (part) for (let n = 0; n < result.length; n++) result[n] += part * weights[start + n];
  }
  return result;
}

/** Each layer's `sums`, those after BatchNorm as `normalised`, and its `outputs`; from the first layer's sums. */
function forward(layers, firstSums) {
  let outputs;
  return layers.map((layer) => {
    const { mean, spread, gain, shift } = layer;
    const sums = outputs ? weightedSums(layer, outputs) : firstSums;
    const normalised = mean ? sums.map((z, n) => ((z - mean[n]) / spread[n]) * gain[n] + shift[n]) : sums;
    outputs = normalised.map(ACTIVATIONS[layer.activation]);
    return { sums, normalised, outputs };
  });
}

/** The way of an image, with pixels from 0 to 255, through a model. `layers` are its first network's. */
export function traceImage(model, image) {
  const pixels = model.deskew ? deskewed(image, model.shape, model.evenWidth) : Float32Array.from(image);
  const inputs = pixels.map((pixel) => pixel * model.gain + model.offset);
  const passes = model.members.map((layers) => forward(layers, weightedSums(layers[0], inputs)));
  const votes = passes.map((pass) => pass.at(-1).outputs);
  const outputs = model.classes.map((_, n) => total(votes.map((vote) => vote[n])) / votes.length);
  const [answer] = largest(outputs, 1);
  const powers = outputs.map((output) => Math.exp((output - outputs[answer]) / model.temperature));
  const allPowers = total(powers);
  const probabilities = powers.map((power) => power / allPowers);
  return { pixels, inputs, layers: passes[0], votes, outputs, probabilities, answer };
}

/** Layers count from 1, and units from 0. */
export function neuronOf(model, trace, layer, unit) {
  const inputs = layer === 1 ? trace.inputs : trace.layers[layer - 2].outputs;
  const weights = model.layers[layer - 1].weights.subarray(unit * inputs.length, (unit + 1) * inputs.length);
  return { layer, unit, inputs, weights, products: inputs.map((input, n) => input * weights[n]) };
}

/** The gradient of one output with respect to the first layer's sums. */
function outputGradient(layers, firstSums, output) {
  const pass = forward(layers, firstSums);
  let gradient = pass.at(-1).sums.map((_, n) => Number(n === output));
  for (let number = layers.length - 2; number >= 0; number--) {
    const { activation, gain, spread } = layers[number];
    const [f, z] = [ACTIVATIONS[activation], pass[number].normalised];
    const slope = (n) => (f(z[n] + 1e-6) - f(z[n] - 1e-6)) / 2e-6;
    gradient = backThrough(layers[number + 1], gradient).map(
      (part, n) => part * slope(n) * (gain ? gain[n] / spread[n] : 1),
    );
  }
  return gradient;
}

/** Integrated gradients: each pixel times its mean gradient as the ink fades in from a blank image. */
export function pixelEvidence({ layers, gain, offset }, trace) {
  const blank = weightedSums(layers[0], new Float32Array(trace.inputs.length).fill(offset));
  const mean = new Float32Array(blank.length);
  for (let step = 0.5; step < EVIDENCE_STEPS; step++) {
    const sums = blank.map((z, n) => z + ((trace.layers[0].sums[n] - z) * step) / EVIDENCE_STEPS);
    outputGradient(layers, sums, trace.answer).forEach((part, n) => (mean[n] += part / EVIDENCE_STEPS));
  }
  return backThrough(layers[0], mean).map((part, n) => part * gain * trace.pixels[n]);
}
