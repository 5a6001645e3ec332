// From the pen's strokes to an image like those that the model learnt from.
// A stroke is a list of [x, y], measured in the pad's shorter side.

import { clamp } from "./dom.js";
import { inkMean, total } from "./mathematics.js";

export const PEN = 0.062; // its width on the pad
const STROKE_WIDTH = 0.125; // of a digit's size, as is usual in MNIST
const STRAY = 0.4; // as in imaging/digit.py: the farther a mark is from the rest, the larger it must be

function boxAround(points) {
  const ends = (pick, axis) => points.reduce((end, point) => pick(end, point[axis]), points[0][axis]);
  const [low, high] = [Math.min, Math.max].map((pick) => [ends(pick, 0), ends(pick, 1)]);
  return { low, high, size: [high[0] - low[0], high[1] - low[1]] };
}

const segments = (stroke) => stroke.map((point, n) => [stroke[n - 1] ?? point, point]);

const inkOf = (stroke) => PEN + total(segments(stroke).map(([a, b]) => Math.hypot(b[0] - a[0], b[1] - a[1])));

/** Leaves out a slip of the pen, which would otherwise shrink the digit. */
function withoutStrays(strokes) {
  const [main, ...others] = [...strokes].sort((a, b) => inkOf(b) - inkOf(a));
  const kept = [main];
  for (const stroke of others) {
    const [body, mark] = [boxAround(kept.flat()), boxAround(stroke)];
    const gaps = [0, 1].flatMap((axis) => [
      mark.low[axis] - body.high[axis],
      body.low[axis] - mark.high[axis],
    ]);
    const distance = (Math.max(...gaps) - PEN) / (Math.max(...body.size) + PEN);
    if (inkOf(stroke) > STRAY * distance * inkOf(main)) kept.push(stroke);
  }
  return kept;
}

/** Light ink on black. `place` takes a point to pixels, and `pen` is a width in pixels. */
function rasterise(strokes, [height, width], place, pen) {
  const image = new Uint8ClampedArray(height * width);
  const reach = pen / 2 + 0.5; // the edge fades over one pixel
  const span = (a, b, size) =>
    [Math.min(a, b) - reach, Math.max(a, b) + reach].map((end) => clamp(end, 0, size));
  for (const [[x0, y0], [x1, y1]] of strokes.flatMap((stroke) => segments(stroke.map(place)))) {
    const [[left, right], [top, bottom]] = [span(x0, x1, width), span(y0, y1, height)];
    const [dx, dy] = [x1 - x0, y1 - y0];
    for (let y = Math.floor(top); y < bottom; y++) {
      for (let x = Math.floor(left); x < right; x++) {
        const [u, v] = [x + 0.5 - x0, y + 0.5 - y0];
        const along = clamp((u * dx + v * dy) / (dx * dx + dy * dy || 1), 0, 1);
        const ink = 255 * (reach - Math.hypot(u - along * dx, v - along * dy));
        if (ink > image[y * width + x]) image[y * width + x] = ink;
      }
    }
  }
  return image;
}

/** A drawing of any size and place is scaled, centred, and drawn again with the usual pen. */
export function imageOfStrokes(strokes, { shape, framing }) {
  const sides = [shape[1], shape[0]];
  const shorter = Math.min(...sides);
  if (!framing)
    return rasterise(strokes, shape, (point) => point.map((at) => at * shorter), Math.max(PEN * shorter, 1));

  const kept = withoutStrays(strokes);
  const { low, size } = boxAround(kept.flat());
  const pen = Math.max(STROKE_WIDTH * framing.fill * shorter, 1);
  const scale = Math.min(...sides.map((side, axis) => (framing.fill * side - pen) / (size[axis] || 1e-6)));
  const margins = sides.map((side, axis) => (side - scale * size[axis]) / 2);
  const moved = (shift) => (point) =>
    point.map((at, axis) => margins[axis] + shift[axis] + scale * (at - low[axis]));
  const image = rasterise(kept, shape, moved([0, 0]), pen);
  if (!framing.byMass) return image;

  const shift = sides.map((side, axis) => {
    const room = Math.max(margins[axis] - pen / 2, 0);
    return clamp(side / 2 - inkMean(image, sides[0], (...place) => place[axis]), -room, room);
  });
  return rasterise(kept, shape, moved(shift), pen);
}
