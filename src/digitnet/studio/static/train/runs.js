// The list of runs, which is also the charts' key. Rows are kept between updates, so that focus and clicks survive.

import { byId, make, percent } from "../dom.js";
import { labelled, language, say, text } from "../text.js";

// Neither blue nor orange, which mean positive and negative.
const COLOURS = ["#7440dc", "#0c9a76", "#d6336c", "#3b4659", "#a38b00", "#c04fd0", "#8a4b2d"];

/** The colours of the runs on the charts. Each keeps the one it had, and a newcomer takes a free one. */
export function shareColours(numbers, before) {
  const colours = new Map([...before].filter(([number]) => numbers.includes(number)));
  for (const number of numbers.filter((number) => !colours.has(number))) {
    const free = COLOURS.find((colour) => ![...colours.values()].includes(colour));
    colours.set(number, free ?? COLOURS[number % COLOURS.length]);
  }
  return colours;
}

export function runName({ label, recipe, changes }) {
  if (label) return say(`trial.${label}`);
  const words = Object.entries(changes).map(([name, value]) => `${name}=${value}`);
  return make("span", {}, [recipe, ...words].join(" "));
}

function status(run, paused) {
  if (run.state === "done" && run.test_accuracy !== null)
    return text("run.test", { share: percent(run.test_accuracy, 2) });
  if (run.state !== "training") return text(`run.${run.state}`);
  return text(paused ? "run.paused" : "run.training", { share: percent(run.fraction, 0) });
}

export class RunList {
  #rows = new Map();

  /** `actions` has toggle, select, use, save and remove, each of a run. */
  constructor(actions) {
    this.actions = actions;
  }

  show(runs, { colours, selected, paused }) {
    for (const [number, { element }] of this.#rows) {
      if (runs.some((run) => run.number === number)) continue;
      element.remove();
      this.#rows.delete(number);
    }
    for (const run of runs) {
      if (!this.#rows.has(run.number)) this.#rows.set(run.number, this.#row(run));
      const row = this.#rows.get(run.number);
      const [, , accuracy, , validated] = run.points.at(-1) ?? [];
      row.element.dataset.state = run.state;
      row.element.classList.toggle("off", !colours.has(run.number));
      row.element.style.setProperty("--run", colours.get(run.number) ?? "grey");
      row.shown.checked = colours.has(run.number);
      row.name.ariaPressed = run.number === selected;
      row.progress.value = run.fraction;
      row.score.textContent =
        accuracy === undefined
          ? ""
          : `${text(validated === null ? "training" : "validation")} ${percent(validated ?? accuracy, 2)}`;
      row.status.textContent = status(run, paused);
      row.error.textContent =
        run.state === "diverged" && language !== "en" ? text("error.diverged") : run.error;
      row.use.disabled = row.save.disabled = !run.has_model;
    }
    byId("no-runs").hidden = runs.length > 0;
  }

  #row(run) {
    const act = (name) => ({ onclick: () => this.actions[name](run) });
    const parts = {
      shown: make("input", {
        type: "checkbox",
        ...act("toggle"),
        ...labelled("run.show", { number: run.number }),
      }),
      name: make(
        "button",
        { class: "name", title: run.command, ...act("select") },
        make("b", {}, run.number),
        runName(run),
      ),
      progress: make("progress", { "aria-hidden": "true" }),
      score: make("span", { class: "accuracy" }),
      status: make("span", { class: "status quiet" }),
      use: make("button", { class: "small use", ...act("use") }, say("run.use")),
      save: make("button", { class: "small save", ...act("save") }, say("run.save")),
      remove: make(
        "button",
        { class: "remove", ...act("remove"), ...labelled("run.remove", { number: run.number }) },
        "×",
      ),
      error: make("p", { class: "error" }),
    };
    const element = make("li", {}, Object.values(parts));
    byId("runs").prepend(element);
    return { element, ...parts };
  }
}
