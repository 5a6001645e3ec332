// A line chart in SVG, drawn again at each change.

import { clamp, makeSvg } from "../../draw/dom.js";

const MARGIN = { left: 46, right: 12, top: 8, bottom: 42 };

/** About `count` round values, with the range widened to end on two of them. */
export function linearAxis(low, high, format, { count = 5, widen = true } = {}) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const [first, last] = [
    Math.floor(low / step + 1e-9),
    (widen ? Math.ceil : Math.floor)(high / step + (widen ? -1e-9 : 1e-9)),
  ];
  const ticks = Array.from({ length: last - first + 1 }, (_, n) =>
    Number(((first + n) * step).toPrecision(10)),
  );
  const [from, to] = widen ? [ticks[0], ticks.at(-1)] : [low, high];
  return { ticks, format, fraction: (value) => (value - from) / (to - from) };
}

const superscript = (power) => [...String(power)].map((letter) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[letter] ?? "⁻").join("");

/** Whole powers of ten. */
export function logAxis(low, high) {
  const least = Math.floor(Math.log10(low) + 1e-9);
  const span = Math.ceil(Math.log10(high) - 1e-9) - least;
  const stride = Math.ceil(span / 7);
  const steps = Math.ceil(span / stride);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, n) => 10 ** (least + n * stride)),
    format: (value) => `10${superscript(Math.round(Math.log10(value)))}`,
    fraction: (value) => (Math.log10(value) - least) / (steps * stride),
  };
}

/** Each line has `points` as [x, y], a `colour`, and perhaps `dashed` or `dots`. */
export function drawChart(svg, { x, y, title, lines }) {
  const width = svg.clientWidth - MARGIN.left - MARGIN.right;
  const height = svg.clientHeight - MARGIN.top - MARGIN.bottom;
  if (width <= 0) return;
  const across = (value) => MARGIN.left + width * x.fraction(value);
  const down = (value) => MARGIN.top + height * (1 - clamp(y.fraction(value), -50, 50));
  const bottom = MARGIN.top + height;

  const grid = y.ticks.flatMap((tick) => [
    makeSvg("line", { x1: MARGIN.left, x2: MARGIN.left + width, y1: down(tick), y2: down(tick) }),
    makeSvg("text", { x: MARGIN.left - 7, y: down(tick) + 4, "text-anchor": "end" }, y.format(tick)),
  ]);
  const labels = x.ticks.map((tick) => makeSvg("text", { x: across(tick), y: bottom + 19 }, x.format(tick)));
  const curves = lines.flatMap(({ points, colour, dashed, dots }) => {
    const placed = points.map(([first, second]) => [across(first), down(second)]);
    const marked = dots ? placed : dashed ? [] : placed.slice(-1);
    return [
      makeSvg("polyline", { points: placed.join(" "), stroke: colour, class: dashed && "dashed" }),
      ...marked.map(([cx, cy]) => makeSvg("circle", { cx, cy, r: 4, fill: colour })),
    ];
  });
  const view = `0 0 ${svg.clientWidth} ${bottom + 5}`; // an inner svg cuts off what leaves the axes
  svg.replaceChildren(
    ...grid,
    ...labels,
    makeSvg("text", { x: MARGIN.left + width / 2, y: bottom + 37 }, title),
    makeSvg("svg", { width: svg.clientWidth, height: bottom + 5, viewBox: view }, curves),
  );
}
