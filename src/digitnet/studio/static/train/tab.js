// The Train tab: starts runs and lessons, and follows them. The server keeps all that is known of a run.

import { byId, make } from "../../draw/dom.js";
import { unpackFloats } from "../../draw/model.js";
import { paint, toShades } from "../../draw/shades.js";
import { msg } from "../../draw/text.js";
import { address } from "../address.js";
import { copy, download, toast } from "../notices.js";
import { ask, facts, repeating } from "../server.js";
import { drawCurves } from "./curves.js";
import { Form } from "./form.js";
import { RunList, isShown, runName } from "./runs.js";

const [WATCHING_MILLISECONDS, IDLE_MILLISECONDS] = [80, 1000]; // between polls
const PICTURE_MILLISECONDS = 250; // weights change slowly, and cost most to show

export class TrainTab {
  #state = { runs: [], paused: false };
  #selected = null; // the run whose weights are shown; with none, the newest that has begun
  #pictured = "";
  #picturedAt = 0;
  #refresh = repeating(
    () => this.#fetch(),
    () =>
      this.#isActive && !this.#state.paused && !byId("train").hidden
        ? WATCHING_MILLISECONDS
        : IDLE_MILLISECONDS,
  );

  constructor({ runsChanged, use }) {
    this.runsChanged = runsChanged;
    this.form = new Form((recipe, changes) => {
      address.experiment = { recipe, ...changes };
      this.#showLesson(null);
    });
    const change = (number, how) => ask(`runs/${number}`, how, "PATCH").finally(this.#refresh);
    this.list = new RunList({
      toggle: ({ number }, { target }) => change(number, { shown: target.checked }),
      select: (run) => this.#select(run),
      use: ({ number }) => use(number),
      save: async ({ number, recipe }) =>
        download(await ask(`models/${number}/file`), `${recipe}-${number}.safetensors`),
      remove: async ({ number }) => {
        await change(number, { removed: true });
        toast(msg("Removed run {number}.", { number }), { undo: () => change(number, { removed: false }) });
      },
    });
    for (const button of byId("lessons").children)
      button.onclick = () => this.#startLesson(button.dataset.lesson);

    const control = (how) => ask("runs", how, "PATCH").then(this.#refresh);
    byId("form").onsubmit = (event) => {
      event.preventDefault();
      this.#selected = null;
      ask("runs", this.form.request).then(this.#refresh);
    };
    byId("pause").onclick = () => control({ paused: !this.#state.paused });
    byId("stop").onclick = () => control({ stop: this.#inTraining?.number });
    byId("speed").onchange = () => control({ seconds: Number(byId("speed").value) });
    byId("change").onchange = this.#refresh;
    byId("copy-command").onclick = () => copy({ "text/plain": byId("command").textContent });
    byId("copy-address").onclick = () => copy({ "text/plain": location.href });
    new ResizeObserver(() => this.#show()).observe(byId("charts"));
    new ResizeObserver(this.#refresh).observe(byId("lessons")); // the tab has come into view

    // A shared address fills the page in. It starts nothing, since any site can link to it.
    const { lesson, recipe = "basic", ...changes } = address.experiment;
    this.form.load(recipe, changes);
    this.#showLesson(lesson);
    this.#refresh().then(() => (byId("speed").value = this.#state.seconds ?? 5));
  }

  async #startLesson(name) {
    const [number] = await ask(`lessons/${name}`, {});
    this.#selected = null;
    await this.#refresh();
    const first = this.#state.runs.find((run) => run.number === number);
    if (!first) return;
    this.form.load(first.recipe, first.changes);
    address.experiment = { lesson: name, recipe: first.recipe, ...first.changes };
    this.#showLesson(name);
  }

  #showLesson(name) {
    for (const button of byId("lessons").children) button.ariaPressed = button.dataset.lesson === name;
    byId("lesson-note").hidden = !Object.hasOwn(facts.lessons, name);
    byId("lesson-note").textContent = facts.lessons[name];
  }

  /** Show a run's weights, and put its settings in the form. */
  #select({ number, recipe, changes }) {
    this.#selected = number;
    this.form.load(recipe, changes);
    address.experiment = { recipe, ...changes };
    this.#show();
    this.#refresh();
  }

  get #isActive() {
    return this.#state.runs.some(({ state }) => state === "waiting" || state === "training");
  }

  get #inTraining() {
    return this.#state.runs.find(({ state }) => state === "training");
  }

  get #picturedRun() {
    const { runs } = this.#state;
    return runs.find((run) => run.number === this.#selected) ?? runs.findLast((run) => run.points.length);
  }

  async #fetch() {
    const before = JSON.stringify(this.#state);
    this.#state = await ask("runs");
    this.runsChanged(this.#state.runs);
    if (JSON.stringify(this.#state) !== before) this.#show();
    if (!byId("train").hidden) await this.#showWeights();
  }

  #show() {
    const { runs, paused } = this.#state;
    byId("pause").disabled = byId("stop").disabled = !this.#inTraining;
    byId("pause").textContent = paused && this.#inTraining ? msg("Resume") : msg("Pause");
    this.list.show(runs, { selected: this.#picturedRun?.number, paused });
    drawCurves(runs.filter(isShown));
  }

  async #showWeights() {
    const run = this.#picturedRun;
    const path = run && `runs/${run.number}/weights?change=${byId("change").checked}`;
    const wanted = `${path} ${run?.points.at(-1)}`;
    const isTooSoon = this.#isActive && performance.now() < this.#picturedAt + PICTURE_MILLISECONDS;
    if (wanted === this.#pictured || isTooSoon) return;
    this.#picturedAt = performance.now();
    const units = run ? await ask(path) : [];
    this.#pictured = wanted;
    byId("weights-card").hidden = !units.length;
    byId("weights-run").textContent = run ? `${run.number} · ${runName(run)}` : "";
    const picture = (unit) =>
      paint(make("canvas", { class: "picture" }), toShades(unpackFloats(unit)), run.shape);
    byId("weights").replaceChildren(...units.map(picture));
  }
}
