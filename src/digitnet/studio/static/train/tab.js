// The Train tab: starts runs and lessons, and follows them while any is under way.

import { address } from "../address.js";
import { byId, download, make } from "../dom.js";
import { ask, coalesced, copy } from "../server.js";
import { decode, paint } from "../shades.js";
import { say, text } from "../text.js";
import { drawCurves } from "./curves.js";
import { Form } from "./form.js";
import { RunList, runName, shareColours } from "./runs.js";

const POLL_MILLISECONDS = 80;
const PICTURE_MILLISECONDS = 250; // weights change slowly, and cost most to show

export class TrainTab {
  #state = { runs: [], paused: false };
  #hidden = new Set(); // runs that are off the charts
  #selected = null; // the run whose weights are shown; with none, the newest that has begun
  #colours = new Map();
  #pictured = "";
  #picturedAt = 0;
  #timer;
  #refresh = coalesced(() => this.#fetch());

  constructor(studio, { runsChanged, use }) {
    Object.assign(this, { studio, runsChanged });
    this.form = new Form(studio, (recipe, changes) => {
      address.experiment = { recipe, ...changes };
      this.#showLesson(null);
    });
    this.list = new RunList({
      toggle: ({ number }) => {
        if (!this.#hidden.delete(number)) this.#hidden.add(number);
        this.#show();
      },
      select: (run) => this.#select(run),
      use: ({ number }) => use(number),
      save: async ({ number, recipe }) =>
        download(await ask(`models/${number}/file`), `${recipe}-${number}.safetensors`),
      remove: ({ number }) => ask(`runs/${number}`, undefined, "DELETE").finally(this.#refresh),
    });
    for (const name of studio.lessons) {
      const words = [say(`lesson.${name}.title`, {}, "b"), say(`lesson.${name}.question`)];
      byId("lessons").append(
        make("button", { "data-lesson": name, onclick: () => this.#startLesson(name) }, words),
      );
    }

    const control = (change) => ask("runs", change, "PATCH").then(this.#refresh);
    byId("form").onsubmit = (event) => {
      event.preventDefault();
      this.#selected = null;
      ask("runs", this.form.request).then(this.#refresh);
    };
    byId("pause").onclick = () => control({ paused: !this.#state.paused });
    byId("stop").onclick = () => control({ stop: true });
    byId("speed").onchange = () => control({ seconds: Number(byId("speed").value) });
    byId("change").onchange = this.#refresh;
    byId("copy-command").onclick = () => copy(byId("command").textContent);
    byId("copy-address").onclick = () => copy(location.href);
    document.addEventListener("language", () => this.#show());
    new ResizeObserver(() => this.#show()).observe(byId("charts"));
    new ResizeObserver(this.#refresh).observe(byId("lessons")); // the tab has come into view

    // A shared address fills the page in. It starts nothing, since any site can link to it.
    const { lesson, recipe, ...changes } = address.experiment;
    this.form.load(recipe, changes);
    this.#showLesson(lesson);
    this.#refresh().then(() => (byId("speed").value = this.#state.seconds));
  }

  async #startLesson(name) {
    const numbers = await ask(`lessons/${name}`, {});
    await this.#refresh();
    const { runs } = this.#state;
    this.#hidden = new Set(runs.map((run) => run.number).filter((number) => !numbers.includes(number)));
    this.#colours.clear();
    this.#selected = null;
    const first = runs.find((run) => run.number === numbers[0]);
    this.form.load(first.recipe, first.changes);
    address.experiment = { lesson: name, recipe: first.recipe, ...first.changes };
    this.#showLesson(name);
    this.#show();
  }

  #showLesson(name) {
    const known = this.studio.lessons.includes(name);
    for (const button of byId("lessons").children) button.ariaPressed = button.dataset.lesson === name;
    byId("lesson-note").hidden = !known;
    byId("lesson-note").replaceChildren(known ? say(`lesson.${name}.note`) : "");
  }

  /** Show a run's weights, and put its settings in the form. */
  #select({ number, recipe, changes }) {
    this.#selected = number;
    this.form.load(recipe, changes);
    address.experiment = { recipe, ...changes };
    this.#show();
    this.#refresh();
  }

  get #active() {
    return this.#state.runs.some(({ state }) => state === "waiting" || state === "training");
  }

  get #picturedRun() {
    const { runs } = this.#state;
    return runs.find((run) => run.number === this.#selected) ?? runs.findLast((run) => run.points.length);
  }

  async #fetch() {
    clearTimeout(this.#timer);
    const before = JSON.stringify(this.#state);
    this.#state = await ask("runs");
    this.runsChanged(this.#state.runs);
    if (JSON.stringify(this.#state) !== before) this.#show();
    const isWatched = !byId("train").hidden;
    if (this.#active)
      this.#timer = setTimeout(this.#refresh, isWatched && !this.#state.paused ? POLL_MILLISECONDS : 500);
    if (isWatched) await this.#showWeights();
  }

  #show() {
    const { runs, paused } = this.#state;
    byId("pause").disabled = byId("stop").disabled = !this.#active;
    const action = paused && this.#active ? "train.resume" : "train.pause";
    if (byId("pause").dataset.text !== action) {
      byId("pause").dataset.text = action;
      byId("pause").textContent = text(action);
    }
    const shown = runs.filter((run) => !this.#hidden.has(run.number));
    const colours = (this.#colours = shareColours(
      shown.map((run) => run.number),
      this.#colours,
    ));
    this.list.show(runs, { colours, selected: this.#picturedRun?.number, paused });
    drawCurves(shown.map((run) => ({ ...run, colour: colours.get(run.number) })));
  }

  async #showWeights() {
    const run = this.#picturedRun;
    const path = run && `runs/${run.number}/weights?change=${byId("change").checked}`;
    const wanted = `${path} ${run?.points.at(-1)}`;
    const isTooSoon = this.#active && performance.now() < this.#picturedAt + PICTURE_MILLISECONDS;
    if (wanted === this.#pictured || isTooSoon) return;
    this.#picturedAt = performance.now();
    const units = run ? await ask(path).catch(() => []) : []; // it may have been removed meanwhile
    this.#pictured = wanted;
    byId("weights-card").hidden = !units.length;
    byId("weights-run").replaceChildren(...(run ? [`${run.number} · `, runName(run)] : []));
    const picture = (unit) =>
      paint(make("canvas", { class: "picture" }), decode(unit), this.studio.data.shape);
    byId("weights").replaceChildren(...units.map(picture));
  }
}
