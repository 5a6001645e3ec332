// The settings form. Its fields come from the settings' own declarations, and the server judges their values.

import { byId, make } from "../../draw/dom.js";
import { msg } from "../../draw/text.js";
import { toast } from "../notices.js";
import { RequestError, ask, coalesced, facts } from "../server.js";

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
const LIST_GAP = /[,， ]+(?!0\d\d\b)/; // 1,024 is not a list

/** 1,024 is one number, and so is what a Chinese keyboard makes of it. */
function asTyped(text) {
  const plain = text.normalize("NFKC").replaceAll("。", ".").trim();
  return /^[1-9]\d{0,2}([, ]\d{3})+$/.test(plain) ? plain.replace(/\D/g, "") : plain;
}

function list(attributes, choices) {
  const options = choices.map((choice) => make("option", {}, choice));
  return make("select", attributes, options);
}

/** A choice that the list lacks is added to it, so that the form never shows anything but what would train. */
function choose(select, value) {
  select.querySelector("[data-added]")?.remove();
  if (![...select.options].some((option) => option.value === value))
    select.append(make("option", { "data-added": true, value }, value));
  select.value = value;
}

export class Form {
  #check = coalesced(() => this.#plan());
  #fields = new Map();
  #problem = make("span", { id: "problem", class: "error" });

  /** `edited(recipe, changes)` is called when the user has changed something. */
  constructor(edited) {
    this.edited = edited;
    byId("recipe").append(...Object.keys(facts.recipes).map((name) => make("option", {}, name)));
    let group;
    for (const setting of facts.settings.filter(({ name }) => name !== "hidden")) {
      const isMain = MAIN.includes(setting.name);
      if (!isMain && group !== setting.group)
        byId("more-settings").append(make("h3", {}, (group = setting.group)));
      byId(isMain ? "main-settings" : "more-settings").append(this.#field(setting));
    }
    this.#fields.get("activation").onchange = () => this.#showLayers();
    byId("recipe").onchange = () => {
      this.load(byId("recipe").value, {});
      this.#changed();
    };
  }

  /** Show a recipe with some changes, which may come from an address that someone typed. */
  load(recipe, changes) {
    choose(byId("recipe"), (this.recipe = recipe.toLowerCase()));
    const { about = "", values = facts.recipes.basic.values } = facts.recipes[this.recipe] ?? {};
    byId("recipe-about").textContent = about;
    this.offered = values;
    this.changes = {}; // the latest last, since the server blames that one first
    for (const [key, value] of Object.entries(changes)) {
      const name = key.toLowerCase().replaceAll("-", "_");
      if (Object.hasOwn(values, name)) this.changes[name] = value.toLowerCase();
      else
        toast(msg("The address has an unknown setting, which is left out: {name}", { name: key }), {
          isError: true,
        });
    }
    const shown = { ...values, ...this.changes };
    for (const [name, input] of this.#fields) {
      if (input.type === "checkbox") input.checked = shown[name] === "true";
      else if (input.options) choose(input, shown[name]);
      else input.value = shown[name];
    }
    this.widths = shown.hidden === "none" ? [] : shown.hidden.split(LIST_GAP).filter(Boolean).map(asTyped);
    this.#showLayers();
    this.#check();
  }

  get request() {
    const layers = "hidden" in this.changes && { hidden: this.widths };
    return { recipe: this.recipe, settings: { ...this.changes, ...layers } };
  }

  #field({ name, title, help, choices, isSwitch }) {
    const input = choices.length
      ? list({ name }, choices)
      : make("input", {
          name,
          autocomplete: "off",
          ...(isSwitch ? { type: "checkbox" } : { inputmode: "decimal" }),
        });
    input.oninput = () => this.#set(name, isSwitch ? String(input.checked) : asTyped(input.value));
    this.#fields.set(name, input);
    return make("label", { class: "field" }, make("span", {}, title), input, make("small", {}, help));
  }

  /** One name is every layer's activation. */
  get #activations() {
    const names = (this.changes.activation ?? this.offered.activation).split(LIST_GAP);
    return this.widths.map((_, n) => names[n] ?? names.at(-1));
  }

  #setActivations(names) {
    if (!names.length) return;
    const text = new Set(names).size === 1 ? names[0] : names.join(",");
    choose(this.#fields.get("activation"), text);
    this.#set("activation", text);
  }

  #setWidths() {
    this.#set("hidden", this.widths.map((width) => width || "0").join(",") || "none");
  }

  /** `change` is made to the list of widths, and to that of activations. */
  #rearrange(change) {
    const activations = this.#activations;
    change(this.widths, "128");
    change(activations, this.#fields.get("activation").value.split(LIST_GAP)[0]);
    this.#setActivations(activations);
    this.#setWidths();
    this.#showLayers();
    byId("add-layer").focus();
  }

  #showLayers() {
    const { shape, classes } = facts.data;
    const add = {
      id: "add-layer",
      type: "button",
      "aria-label": msg("Add a layer"),
      onclick: () => this.#rearrange((items, first) => items.push(items.at(-1) ?? first)),
    };
    byId("layers").replaceChildren(
      make("b", {}, shape[0] * shape[1]),
      ...this.widths.map((_, n) => this.#layer(n)),
      make("button", add, "+"),
      make("b", {}, classes),
    );
  }

  #layer(n) {
    const number = n + 1;
    const width = make("input", {
      value: this.widths[n],
      inputmode: "numeric",
      "aria-label": msg("Neurons in layer {number}", { number }),
    });
    width.oninput = () => {
      this.widths[n] = asTyped(width.value);
      this.#setWidths();
    };
    const { choices } = facts.settings.find(({ name }) => name === "activation");
    const activation = list({ "aria-label": msg("Activation of layer {number}", { number }) }, choices);
    choose(activation, this.#activations[n]);
    activation.oninput = () => this.#setActivations(this.#activations.with(n, activation.value));
    const remove = {
      type: "button",
      "data-once": true,
      "aria-label": msg("Remove layer {number}", { number }),
      onclick: () => this.#rearrange((items) => items.splice(n, 1)),
    };
    return make("span", { class: "layer" }, width, activation, make("button", remove, "×"));
  }

  #set(name, value) {
    delete this.changes[name];
    if (value !== this.offered[name] || name === "hidden") this.changes[name] = value;
    this.#changed();
  }

  #changed() {
    this.edited(this.recipe, this.changes);
    this.#check();
  }

  async #plan() {
    const request = this.request;
    const plan = await ask("plan", request).catch((error) => error);
    if (JSON.stringify(request) !== JSON.stringify(this.request)) return; // another check follows
    const isRefused = plan instanceof RequestError && plan.status === 400;
    this.#showProblem(isRefused && plan);
    const summary = { count: plan.parameters, data: facts.data.name };
    byId("plan").textContent = plan.command ? msg("{count:,} parameters, trained on {data}", summary) : "";
    const words = plan.command?.split(/( )(?=--)/) ?? []; // so that no line breaks inside a flag
    byId("command").replaceChildren(...words.map((word) => (word === " " ? word : make("span", {}, word))));
    byId("start").disabled = isRefused;
    byId("copy-command").disabled = !plan.command;
    for (const [name, input] of plan.command ? this.#fields : []) {
      if (input.type === "checkbox") input.checked = (plan.changes[name] ?? this.offered[name]) === "true"; // "yes" too
    }
  }

  /** At its field, which is unfolded; and again beside Start, since the field may be out of sight. */
  #showProblem(error) {
    const fields = new Map([...this.#fields, ["recipe", byId("recipe")], ["hidden", byId("layers")]]);
    for (const [name, field] of fields) field.ariaInvalid = name === error.field;
    this.#problem.remove();
    byId("blocked").hidden = !error;
    if (!error) return;
    byId("blocked").textContent = this.#problem.textContent = error.message;
    (fields.get(error.field) ?? byId("layers")).after(this.#problem);
    this.#problem.closest("details")?.setAttribute("open", "");
  }
}
