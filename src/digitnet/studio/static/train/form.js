// The settings form. Its fields come from the settings' own declarations, and the server judges their values.

import { byId, make, thousands } from "../dom.js";
import { Refusal, ask, coalesced } from "../server.js";
import { addEnglish, labelled, language, say, text } from "../text.js";

const MAIN = [
  "activation",
  "batchnorm",
  "dropout",
  "loss",
  "optimizer",
  "learning_rate",
  "batch_size",
  "epochs",
];
const inWords = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export class Form {
  #check = coalesced(() => this.#plan());
  #fields = new Map();

  /** `edited(recipe, changes)` is called when the user has changed something. */
  constructor(studio, edited) {
    Object.assign(this, { studio, edited });
    for (const [name, { about }] of Object.entries(studio.recipes)) {
      addEnglish(`recipe.${name}`, about);
      byId("recipe").append(make("option", {}, name));
    }
    let group;
    for (const setting of studio.settings) {
      addEnglish(`setting.${setting.name}`, inWords(setting.name));
      addEnglish(`help.${setting.name}`, setting.help);
      addEnglish(`group.${setting.group}`, inWords(setting.group));
      if (setting.name === "hidden") continue;
      const field = this.#field(setting);
      if (MAIN.includes(setting.name)) byId("main-settings").append(field);
      else {
        if (group !== setting.group)
          byId("more-settings").append(say(`group.${(group = setting.group)}`, {}, "h3"));
        byId("more-settings").append(field);
      }
    }
    byId("recipe").onchange = () => {
      this.load(byId("recipe").value, {});
      this.#changed();
    };
    document.addEventListener("language", this.#check);
  }

  /** Show a recipe with some changes. What the server does not know is left out. */
  load(recipe, changes) {
    this.recipe = byId("recipe").value = Object.hasOwn(this.studio.recipes, recipe) ? recipe : "basic";
    const { values } = this.studio.recipes[this.recipe];
    this.values = Object.fromEntries(
      Object.keys(values).map((name) => [name, changes[name] ?? values[name]]),
    );
    byId("recipe-about").replaceChildren(say(`recipe.${this.recipe}`));
    for (const [name, input] of this.#fields) {
      if (input.type === "checkbox") input.checked = this.values[name] === "true";
      else input.value = this.values[name];
    }
    this.widths = this.values.hidden === "none" ? [] : this.values.hidden.split(",");
    this.#showLayers();
    this.#check();
  }

  get request() {
    const { values } = this.studio.recipes[this.recipe];
    const changes = Object.entries(this.values).filter(([name, value]) => value !== values[name]);
    return { recipe: this.recipe, settings: Object.fromEntries(changes) };
  }

  #field({ name, kind, choices }) {
    const input = choices.length
      ? make(
          "select",
          { name },
          choices.map((choice) => make("option", {}, choice)),
        )
      : make("input", {
          name,
          autocomplete: "off",
          ...(kind === "bool" ? { type: "checkbox" } : { inputmode: "decimal" }),
        });
    input.oninput = () => {
      this.values[name] = kind === "bool" ? String(input.checked) : input.value.trim();
      this.#changed();
    };
    this.#fields.set(name, input);
    return make("label", { class: "field" }, say(`setting.${name}`), input, say(`help.${name}`, {}, "small"));
  }

  #showLayers() {
    const { shape, classes } = this.studio.data;
    const edit = (change, rebuild) => () => {
      change();
      this.values.hidden = this.widths.map((width) => width || "0").join(",") || "none";
      if (rebuild) {
        this.#showLayers();
        byId("add-layer").focus();
      }
      this.#changed();
    };
    const layers = this.widths.map((width, n) => {
      const input = make("input", {
        value: width,
        inputmode: "numeric",
        ...labelled("layers.width", { number: n + 1 }),
      });
      input.oninput = edit(() => (this.widths[n] = input.value.trim()));
      const remove = { type: "button", onclick: edit(() => this.widths.splice(n, 1), true) };
      return make(
        "span",
        { class: "layer" },
        input,
        make("button", { ...remove, ...labelled("layers.remove", { number: n + 1 }) }, "×"),
      );
    });
    const add = {
      id: "add-layer",
      type: "button",
      onclick: edit(() => this.widths.push(this.widths.at(-1) ?? "128"), true),
    };
    byId("layers").replaceChildren(
      make("b", {}, shape[0] * shape[1]),
      ...layers,
      make("button", { ...add, ...labelled("layers.add") }, "+"),
      make("b", {}, classes),
    );
  }

  #changed() {
    this.edited(this.recipe, this.request.settings);
    this.#check();
  }

  async #plan() {
    const plan = await ask("plan", this.request).catch((error) => error);
    const refused = plan instanceof Refusal;
    const wrong = plan.key === "setting" && plan.values.name;
    for (const [name, input] of this.#fields) input.ariaInvalid = name === wrong;
    byId("plan").classList.toggle("error", refused);
    byId("plan").textContent = refused
      ? this.#explain(plan, wrong)
      : text("train.parameters", { count: thousands(plan.parameters), data: this.studio.data.name });
    const words = plan.command?.split(/( )(?=--)/) ?? []; // so that no line breaks inside a flag
    byId("command").replaceChildren(...words.map((word) => (word === " " ? word : make("span", {}, word))));
    byId("start").disabled = byId("copy-command").disabled = refused;
  }

  #explain(refusal, name) {
    if (!name || language === "en") return refusal.explanation;
    const { kind, low, high, above_low, below_high } = this.studio.settings.find(
      (setting) => setting.name === name,
    );
    const bounds = [
      low !== null && `${above_low ? ">" : "≥"} ${low}`,
      high !== null && `${below_high ? "<" : "≤"} ${high}`,
    ];
    const range = bounds.filter(Boolean).join(", ");
    return text(`error.setting.${kind}`, { name: text(`setting.${name}`), range });
  }
}
