// The three charts of the runs that are shown: loss, accuracy, and each layer's gradient size.

import { byId } from "../dom.js";
import { text } from "../text.js";
import { drawChart, linearAxis, logAxis } from "./chart.js";

const [EPOCHS, LOSS, ACCURACY, VALIDATION_LOSS, VALIDATION_ACCURACY] = [0, 1, 2, 3, 4]; // in a point
const SETTLED = 0.08; // of a run; what comes before may leave the chart, so as not to squash the rest

function curves(runs, training, validation) {
  return runs.flatMap((run) =>
    [training, validation].map((column) => {
      const points = run.points
        .map((point) => [point[EPOCHS], point[column]])
        .filter(([, value]) => value !== null);
      const settled = points.filter(([epochs]) => epochs >= SETTLED * run.epochs);
      const values = (settled.length ? settled : points).map(([, value]) => value);
      return { points, values, colour: run.colour, dashed: column === training };
    }),
  );
}

function range(lines, fallback) {
  const values = lines.flatMap((line) => line.values).filter((value) => value > 0);
  return values.length ? [Math.min(...values), Math.max(...values)] : fallback;
}

export function drawCurves(runs) {
  const epochs = Math.max(...runs.map((run) => run.epochs), runs.length ? 1 : 5);
  const overEpochs = { x: linearAxis(0, epochs, String, { widen: false }), title: text("chart.epoch") };

  const losses = curves(runs, LOSS, VALIDATION_LOSS);
  const highest = range(losses, [0, 2.5])[1];
  const lossAxis = linearAxis(
    0,
    highest,
    (loss) => (highest < 1e4 && highest > 1e-2 ? String(loss) : loss.toExponential(0)),
    { count: 6 },
  );
  drawChart(byId("loss-chart"), { ...overEpochs, y: lossAxis, lines: losses });

  const accuracies = curves(runs, ACCURACY, VALIDATION_ACCURACY);
  const [worst, best] = range(accuracies, [0, 1]);
  const inPercent = (share) => `${Number((100 * share).toPrecision(4))}%`;
  const y = linearAxis(Math.min(worst, 0.99), best > 0.9 ? 1 : Math.max(best, worst + 0.1), inPercent, {
    count: 6,
  });
  drawChart(byId("accuracy-chart"), { ...overEpochs, y, lines: accuracies });

  const gradients = runs.map((run) => ({
    points: run.gradient_sizes.map((size, n) => [n + 1, size]),
    values: run.gradient_sizes,
    colour: run.colour,
    dots: true,
  }));
  const layers = Math.max(...gradients.map((line) => line.values.length), 2);
  const ticks = Array.from({ length: layers }, (_, n) => n + 1).filter(
    (n) => (n - 1) % Math.ceil(layers / 10) === 0,
  );
  const [least, most] = range(gradients, [1e-3, 1e-3]);
  drawChart(byId("gradient-chart"), {
    x: { ticks, format: String, share: (layer) => (layer - 0.7) / (layers - 0.4) },
    y: logAxis(Math.min(least, 1e-4), Math.max(most, 0.1)), // an axis that stays still, as far as it can
    title: text("chart.layer"),
    lines: gradients,
  });
}
