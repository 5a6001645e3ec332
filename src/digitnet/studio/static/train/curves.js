// The three charts of the runs that are shown: loss, accuracy, and each layer's gradient size.

import { byId } from "../../draw/dom.js";
import { msg } from "../../draw/text.js";
import { drawChart, linearAxis, logAxis } from "./chart.js";
import { colourOf } from "./runs.js";

const [EPOCHS, LOSS, ACCURACY, VALIDATION_LOSS, VALIDATION_ACCURACY] = [0, 1, 2, 3, 4]; // in a point
const EARLY = 0.08; // of a run; what comes before may leave the chart, so as not to squash the rest
const EXPLODED = 3; // times the loss of guessing; such a run must not flatten the others

function curves(runs, training, validation) {
  return runs.flatMap((run) =>
    [training, validation].map((column) => {
      const points = run.points
        .map((point) => [point[EPOCHS], point[column]])
        .filter(([, value]) => value !== null);
      const later = points.filter(([epochs]) => epochs >= EARLY * run.epochs);
      const values = (later.length ? later : points).map(([, value]) => value);
      return { run, points, values, colour: colourOf(run), dashed: column === training };
    }),
  );
}

function range(lines, fallback) {
  const values = lines.flatMap((line) => line.values).filter((value) => value > 0);
  return values.length ? [Math.min(...values), Math.max(...values)] : fallback;
}

export function drawCurves(runs) {
  const epochs = Math.max(...runs.map((run) => run.epochs), runs.length ? 1 : 5);
  const overEpochs = { x: linearAxis(0, epochs, String, { widen: false }), title: msg("epoch") };

  const losses = curves(runs, LOSS, VALIDATION_LOSS);
  const isExploded = ({ run, values }) => Math.max(...values) > EXPLODED * Math.log(run.classes);
  const exploded = new Set(losses.filter(isExploded).map(({ run }) => run));
  const others = losses.filter(({ run, values }) => values.length && !exploded.has(run));
  const highest = range(others.length ? others : losses, [0, 2.5])[1];
  const numbers = [...exploded].map((run) => run.number).join(", ");
  byId("off-chart").hidden = !numbers || !others.length;
  byId("off-chart").textContent = msg("The loss of these runs goes above the chart: {numbers}", { numbers });
  const lossAxis = linearAxis(
    0,
    highest,
    (loss) => (highest < 1e4 && highest > 1e-2 ? String(loss) : loss.toExponential(0)),
    { count: 6 },
  );
  drawChart(byId("loss-chart"), { ...overEpochs, y: lossAxis, lines: losses });

  const accuracies = curves(runs, ACCURACY, VALIDATION_ACCURACY);
  const [worst, best] = range(accuracies, [0, 1]);
  const inPercent = (fraction) => `${Number((100 * fraction).toPrecision(4))}%`;
  const y = linearAxis(Math.min(worst, 0.99), best > 0.9 ? 1 : Math.max(best, worst + 0.1), inPercent, {
    count: 6,
  });
  drawChart(byId("accuracy-chart"), { ...overEpochs, y, lines: accuracies });

  const gradients = runs.map((run) => ({
    points: run.gradient_sizes.map((size, n) => [n + 1, size]).filter(([, size]) => size !== null),
    values: run.gradient_sizes,
    colour: colourOf(run),
    dots: true,
  }));
  const layers = Math.max(...gradients.map((line) => line.values.length), 2);
  const ticks = Array.from({ length: layers }, (_, n) => n + 1).filter(
    (n) => (n - 1) % Math.ceil(layers / 10) === 0,
  );
  const [least, most] = range(gradients, [1e-3, 1e-3]);
  drawChart(byId("gradient-chart"), {
    x: { ticks, format: String, fraction: (layer) => (layer - 0.7) / (layers - 0.4) },
    y: logAxis(Math.min(least, 1e-4), Math.max(most, 0.1)), // an axis that stays still, as far as it can
    title: msg("layer, from input to output"),
    lines: gradients,
  });
}
