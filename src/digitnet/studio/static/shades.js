// Numbers as colours: orange is negative and blue is positive, everywhere.

export const BLUE = [24, 104, 214];
export const ORANGE = [240, 128, 16];
const ZERO = [243, 245, 249];
const NIGHT = [20, 33, 58];

/** The server's base 64, as signed bytes from -127 to 127. */
export const decode = (encoded) => Int8Array.from(atob(encoded), (letter) => letter.charCodeAt(0));

const mix = (from, to, share) => from.map((value, n) => value + (to[n] - value) * share);

export const signed = (value, zero = ZERO) => mix(zero, value < 0 ? ORANGE : BLUE, Math.abs(value) / 127);

export const inkOnNight = (value) => mix(NIGHT, [255, 255, 255], value / 127);

/** One canvas pixel for each value; a shape with room to spare is left clear at its end. */
export function paint(canvas, values, [height, width], colour = (value) => signed(value)) {
  const image = new ImageData(width, height);
  values.forEach((value, n) => image.data.set([...colour(value, n), 255], 4 * n));
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
