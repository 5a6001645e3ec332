// Starts the offline file. It holds the page once in each language.

import { byId } from "./dom.js";
import { Draw } from "./draw.js";
import { unpackModel } from "./model.js";
import { setWords } from "./text.js";

const LANGUAGE_KEY = "digitnet-language";
const facts = JSON.parse(byId("facts").textContent);
const ownModel = await unpackModel(facts.model);
const root = document.body.appendChild(document.createElement("div"));

/** A page that is embedded in another site may be refused any storage. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function start(wanted, earlierPad) {
  const language = (document.documentElement.lang = /^zh/i.test(wanted) ? "zh-CN" : "en");
  setWords(facts.words[language]);
  root.replaceChildren(byId(`body-${language}`).content.cloneNode(true));
  const draw = new Draw();
  draw.setModel(ownModel);
  if (earlierPad) draw.pad.set(earlierPad);
  byId("language").onclick = () => {
    const other = language === "en" ? "zh-CN" : "en";
    withStorage((storage) => storage.setItem(LANGUAGE_KEY, other));
    start(other, draw.pad);
    byId("language").focus();
  };
}

start(
  new URLSearchParams(location.search).get("lang") ??
    withStorage((storage) => storage.getItem(LANGUAGE_KEY)) ??
    facts.language ??
    navigator.language,
);
