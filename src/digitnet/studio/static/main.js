// Starts the page: the language, the tabs, and what they tell each other.

import { address } from "./address.js";
import { byId } from "./dom.js";
import { DrawTab } from "./draw/tab.js";
import { ReadTab } from "./read/tab.js";
import { ask } from "./server.js";
import { language, loadTexts, setLanguage } from "./text.js";
import { TrainTab } from "./train/tab.js";

const TABS = ["draw", "train", "read"];

function show(wanted) {
  const shown = (address.tab = TABS.includes(wanted) ? wanted : TABS[0]);
  for (const name of TABS) {
    byId(name).hidden = name !== shown;
    byId(`tab-${name}`).setAttribute("aria-selected", name === shown);
    byId(`tab-${name}`).tabIndex = name === shown ? 0 : -1;
  }
}

const [studio] = await Promise.all([ask("studio"), loadTexts()]);
setLanguage(address.language ?? navigator.language);
show(address.tab);

const draw = new DrawTab(studio);
new TrainTab(studio, {
  runsChanged: (runs) => draw.offer(runs),
  use: (number) => {
    show("draw");
    draw.use(number);
  },
});
new ReadTab(studio, { show: () => show("read") });

TABS.forEach((name, position) => {
  byId(`tab-${name}`).onclick = () => show(name);
  byId(`tab-${name}`).onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    show(TABS.at((position + step) % TABS.length));
    byId(`tab-${address.tab}`).focus();
  };
});
addEventListener("hashchange", () => show(address.tab));
byId("language").onclick = () => setLanguage((address.language = language === "en" ? "zh-CN" : "en"));
