// Numbers as colours: orange is negative and blue is positive, everywhere.

export const BLUE = [24, 104, 214];
export const ORANGE = [240, 128, 16];
const ZERO = [243, 245, 249];
const NIGHT = [20, 33, 58];

/** The server's base 64, as signed bytes from -127 to 127. */
export function decode(encoded) {
  const letters = atob(encoded);
  return new Int8Array(letters.length).map((_, n) => letters.charCodeAt(n));
}

const mix = (from, to, share) => from.map((value, n) => value + (to[n] - value) * share);

export const signed = (value, zero = ZERO) => mix(zero, value < 0 ? ORANGE : BLUE, Math.abs(value) / 127);

const SIGNED = Array.from({ length: 255 }, (_, n) => signed(n - 127));

export const inkOnNight = (value) => mix(NIGHT, [255, 255, 255], value / 127);

/** One canvas pixel for each value; a shape with room to spare is left clear at its end. */
export function paint(canvas, values, [height, width], colour = (value) => SIGNED[value + 127]) {
  const image = new ImageData(width, height);
  for (let n = 0; n < values.length; n++) {
    [image.data[4 * n], image.data[4 * n + 1], image.data[4 * n + 2]] = colour(values[n], n);
    image.data[4 * n + 3] = 255;
  }
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
