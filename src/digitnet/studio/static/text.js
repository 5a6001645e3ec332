// The page's languages. An element with data-text or data-label follows the language by itself.

import { make } from "./dom.js";

const LANGUAGES = ["en", "zh-CN"];
const texts = {};
export let language = "en";

export async function loadTexts() {
  const load = async (name) => (texts[name] = await (await fetch(`text/${name}.json`)).json());
  await Promise.all(LANGUAGES.map(load));
}

/** English that comes from the server, such as the help of each setting. */
export function addEnglish(key, text) {
  texts.en[key] ??= text;
}

export const hasText = (key) => key in texts[language];

export function text(key, values = {}) {
  return (texts[language][key] ?? texts.en[key] ?? key).replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

export function say(key, values = {}, tag = "span") {
  return make(tag, { "data-text": key, "data-values": JSON.stringify(values) }, text(key, values));
}

/** The attributes of an element that has no visible name. */
export function labelled(key, values = {}) {
  const name = text(key, values);
  return { "data-label": key, "data-values": JSON.stringify(values), "aria-label": name };
}

export function setLanguage(wanted) {
  language = document.documentElement.lang = wanted.toLowerCase().startsWith("zh") ? "zh-CN" : "en";
  for (const element of document.querySelectorAll("[data-text], [data-label]")) {
    const { text: textKey, label: labelKey, values = "{}" } = element.dataset;
    if (textKey) element.textContent = text(textKey, JSON.parse(values));
    if (labelKey) element.setAttribute("aria-label", text(labelKey, JSON.parse(values)));
  }
  document.dispatchEvent(new Event("language"));
}
