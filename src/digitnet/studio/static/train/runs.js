// The list of runs, which is also the charts' key. Rows are kept between updates, so that focus and clicks survive.

import { byId, make, percent } from "../../draw/dom.js";
import { msg } from "../../draw/text.js";
import { facts, inOwnLanguage } from "../server.js";

// Neither blue nor orange, which mean positive and negative.
const COLOURS = ["#7440dc", "#0c9a76", "#d6336c", "#3b4659", "#a38b00", "#c04fd0", "#8a4b2d"];

export const isShown = (run) => run.colour !== null;
export const colourOf = (run) => (isShown(run) ? COLOURS[run.colour % COLOURS.length] : "grey");

/** A run from an earlier start of the studio may have learnt from other data. */
export function runName({ label, recipe, changes, data }) {
  const words = Object.entries(changes).map(([name, value]) => `${name}=${value}`);
  const name = inOwnLanguage(label) || [recipe, ...words].join(" ");
  return data === facts.data.name ? name : `${name} (${data})`;
}

function status({ state, fraction, test_accuracy }, paused) {
  const done = percent(fraction, 0);
  return {
    waiting: msg("waiting"),
    training: paused ? msg("paused at {done}", { done }) : msg("{done} done", { done }),
    done: test_accuracy === null ? msg("done") : `${msg("test")} ${percent(test_accuracy, 2)}`,
    stopped: msg("stopped"),
    diverged: msg("diverged"),
    failed: msg("failed"),
  }[state];
}

/** That of the model that was kept; until there is one, the latest. */
function score(run) {
  const [, , training = null, , latest = null] = run.points.at(-1) ?? [];
  const validation = run.has_model ? run.validation_accuracy : latest;
  if (validation !== null) return `${msg("validation")} ${percent(validation, 2)}`;
  return training === null ? "" : `${msg("training")} ${percent(training, 2)}`;
}

export class RunList {
  #rows = new Map();

  /** `actions` has toggle, select, use, save and remove, each of a run and the click. */
  constructor(actions) {
    this.actions = actions;
  }

  show(runs, { selected, paused }) {
    for (const [number, { element }] of this.#rows) {
      if (runs.some((run) => run.number === number)) continue;
      element.remove();
      this.#rows.delete(number);
    }
    runs.forEach((run, n) => {
      if (!this.#rows.has(run.number)) {
        this.#rows.set(run.number, this.#row(run));
        const older = this.#rows.get(runs[n - 1]?.number)?.element ?? null;
        byId("runs").insertBefore(this.#rows.get(run.number).element, older);
      }
      const row = this.#rows.get(run.number);
      row.element.dataset.state = run.state;
      row.element.classList.toggle("off", !isShown(run));
      row.element.style.setProperty("--run", colourOf(run));
      row.shown.checked = isShown(run);
      row.name.ariaPressed = run.number === selected;
      row.progress.value = run.fraction;
      row.score.textContent = score(run);
      row.status.textContent = status(run, paused);
      row.error.textContent = inOwnLanguage(run.error);
      row.use.disabled = row.save.disabled = !run.has_model;
    });
    byId("no-runs").hidden = runs.length > 0;
  }

  #row(run) {
    const act = (name) => ({ onclick: (event) => this.actions[name](run, event) });
    const parts = {
      shown: make("input", {
        type: "checkbox",
        ...act("toggle"),
        "aria-label": msg("Show run {number} on the charts", run),
      }),
      name: make(
        "button",
        { class: "name", title: run.command, ...act("select") },
        make("b", {}, run.number),
        make("span", {}, runName(run)),
      ),
      progress: make("progress", { "aria-hidden": "true" }),
      score: make("span", { class: "accuracy" }),
      status: make("span", { class: "status quiet" }),
      use: make("button", { class: "small use", ...act("use") }, msg("Use in Draw")),
      save: make("button", { class: "small save", "data-once": true, ...act("save") }, msg("Download")),
      remove: make(
        "button",
        {
          class: "remove",
          "data-once": true,
          ...act("remove"),
          "aria-label": msg("Remove run {number}", run),
        },
        "×",
      ),
      error: make("p", { class: "error" }),
    };
    return { element: make("li", {}, Object.values(parts)), ...parts };
  }
}
