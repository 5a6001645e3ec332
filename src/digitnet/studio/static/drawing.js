// The Draw tab: the Draw panel, with a choice of models and a way to keep a drawing.

import { byId, make } from "../draw/dom.js";
import { Draw } from "../draw/draw.js";
import { unpackModel } from "../draw/model.js";
import { msg } from "../draw/text.js";
import { toast } from "./notices.js";
import { ask } from "./server.js";
import { runName } from "./train/runs.js";

const SAVED_SCALE = 0.25; // of the pad's pixels

export class DrawTab {
  #number; // of the run whose model is shown; 0 is the studio's first model
  #wanted;
  #offered = "";
  #isLabelChosen = false; // until then, the label follows the model's answer
  #isSaving = false;

  constructor() {
    this.draw = new Draw((trace) => {
      if (trace && !this.#isLabelChosen) byId("label").value = trace.answer;
      byId("keep-button").disabled = !this.draw.pad.strokes.length;
    });
    // To pick the label that is already shown is a choice too, though it changes nothing.
    byId("label").onchange = byId("label").onclick = () => (this.#isLabelChosen = true);
    byId("model").onchange = () => this.use(Number(byId("model").value));
    byId("keep").onsubmit = (event) => {
      event.preventDefault();
      this.#keep();
    };
    this.use(0);
  }

  /** List the runs that have a model. */
  offer(runs) {
    const finished = runs.filter((run) => run.has_model);
    const numbers = finished.map((run) => run.number);
    if (String(numbers) === this.#offered) return;
    this.#offered = String(numbers);
    const options = finished.map((run) =>
      make("option", { value: run.number }, `${run.number} · ${runName(run)}`),
    );
    byId("model").replaceChildren(byId("model").options[0], ...options);
    if (this.#wanted && !numbers.includes(this.#wanted)) this.use(0);
    byId("model").value = this.#wanted;
  }

  async use(number) {
    byId("model").value = this.#wanted = number;
    const packed = await ask(`models/${number}`).catch((error) => {
      byId("model").value = this.#wanted = this.#number ?? 0;
      throw error;
    });
    const model = await unpackModel(packed);
    if (number !== this.#wanted) return;
    if (JSON.stringify(model.classes) !== JSON.stringify(this.draw.model?.classes)) {
      this.#isLabelChosen = false;
      byId("label").replaceChildren(...model.classes.map((name, value) => make("option", { value }, name)));
    }
    this.#number = number;
    this.draw.setModel(model);
  }

  async #keep() {
    const { pad } = this.draw;
    const { strokes } = pad;
    if (this.#isSaving || !strokes.length) return;
    const path = `models/${this.#number}/drawings?label=${byId("label").value}`;
    this.#isSaving = true;
    const saved = await ask(path, await asPicture(pad)).finally(() => (this.#isSaving = false));
    pad.set();
    const undo = async () => {
      await ask(`drawings/${saved.drawing}`, undefined, "DELETE");
      if (!pad.strokes.length) pad.set({ strokes });
    };
    toast(msg("Saved {path}. Drawings so far: {count}.", saved), { undo });
  }
}

/** A PNG of dark ink on white. */
function asPicture(pad) {
  const [width, height] = [pad.canvas.width, pad.canvas.height].map((side) => Math.ceil(side * SAVED_SCALE));
  const context = make("canvas", { width, height }).getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  pad.drawStrokes(context, "black");
  return new Promise((resolve) => context.canvas.toBlob(resolve));
}
