// Numbers as colours: orange is negative and blue is positive, everywhere.

import { clamp } from "./dom.js";

export const BLUE = [24, 104, 214];
export const ORANGE = [240, 128, 16];
export const ZERO = [243, 245, 249];
const NIGHT = [20, 33, 58];
const OUTLIERS = 0.015; // of the values may pass the full colour, so that they do not pale all the rest

/** Whole numbers from -127 to 127. */
export function toShades(values) {
  const step = Math.ceil(values.length / 4000) | 1; // a sample is enough to find the scale
  const sizes = new Float32Array(values.length / step + 1);
  let count = 0;
  for (let n = 0; n < values.length; n += step) if (values[n]) sizes[count++] = Math.abs(values[n]);
  const full = sizes.subarray(0, count).sort()[Math.floor((1 - OUTLIERS) * count)] ?? 1;
  const shades = new Int8Array(values.length);
  for (let n = 0; n < values.length; n++) shades[n] = Math.round(clamp(values[n] / full, -1, 1) * 127);
  return shades;
}

const mix = (from, to, part) => from.map((value, n) => value + (to[n] - value) * part);

export const signed = (shade, zero = ZERO) => mix(zero, shade < 0 ? ORANGE : BLUE, Math.abs(shade) / 127);

const SIGNED = Array.from({ length: 255 }, (_, n) => signed(n - 127));
const INKED = Array.from({ length: 256 }, (_, n) => mix(NIGHT, [255, 255, 255], n / 255));

/** Of a pixel from 0 to 255. */
export const inkOnNight = (pixel) => INKED[Math.round(pixel)];

/** One canvas pixel for each value; a shape with room to spare is left clear at its end. */
export function paint(canvas, values, [height, width], colour = (shade) => SIGNED[shade + 127]) {
  const image = new ImageData(width, height);
  const { data } = image;
  for (let n = 0; n < values.length; n++) {
    const rgb = colour(values[n], n);
    data[4 * n] = rgb[0];
    data[4 * n + 1] = rgb[1];
    data[4 * n + 2] = rgb[2];
    data[4 * n + 3] = 255;
  }
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
