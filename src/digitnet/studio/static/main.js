// Starts the page: the tabs, what they tell each other, and the choice of language.

import { ARROWS, byId } from "../draw/dom.js";
import { address } from "./address.js";
import { DrawTab } from "./drawing.js";
import { ReadTab } from "./read/tab.js";
import { language, reload } from "./server.js";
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

show(address.tab);
const draw = new DrawTab();
new TrainTab({
  runsChanged: (runs) => draw.offer(runs),
  use: (number) => {
    show("draw");
    draw.use(number);
  },
});
new ReadTab({ show: () => show("read") });

TABS.forEach((name, position) => {
  byId(`tab-${name}`).onclick = () => show(name);
  byId(`tab-${name}`).onkeydown = ({ key }) => {
    const step = ARROWS[key]?.[0];
    if (!step) return;
    show(TABS.at((position + step) % TABS.length));
    byId(`tab-${address.tab}`).focus();
  };
});
addEventListener("hashchange", () => show(address.tab));

byId("language").onclick = () => {
  address.language = language === "en" ? "zh-CN" : "en";
  // A cookie, since it holds for every port, and the server can read it.
  document.cookie = `digitnet-language=${address.language}; max-age=${365 * 24 * 3600}; samesite=lax`;
  reload();
};

// A double click is one action, even if its first half moved another button under the pointer.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("[data-once]")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
