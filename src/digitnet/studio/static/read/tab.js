// The Read tab: takes pictures that are chosen, dropped or pasted, and gives their text out again.

import { byId, download } from "../dom.js";
import { Refusal, ask, copy } from "../server.js";
import { say } from "../text.js";
import { Sheet } from "./sheet.js";

export class ReadTab {
  #sheets = []; // the latest pictures first, in the order given
  #queue = Promise.resolve();

  constructor(studio, { show }) {
    this.studio = studio;
    const take = (event, files) => {
      if (!files.length) return;
      event.preventDefault();
      show();
      this.#add([...files]);
    };
    addEventListener("paste", (event) => take(event, event.clipboardData.files));
    addEventListener("drop", (event) => {
      byId("drop").classList.remove("over");
      take(event, event.dataTransfer.files);
    });
    addEventListener("dragover", (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      byId("drop").classList.add("over");
    });
    addEventListener("dragleave", () => byId("drop").classList.remove("over"));
    byId("choose").onclick = () => byId("files").click();
    byId("files").onchange = (event) => {
      take(event, event.target.files);
      event.target.value = "";
    };
    byId("example-sheet").onclick = async () =>
      this.#add([new File([await ask("example-sheet")], "example.png")]);
    byId("copy-text").onclick = () =>
      copy(
        this.#sheets
          .map((sheet) => sheet.text)
          .filter(Boolean)
          .join("\n\n"),
      );
    byId("save-csv").onclick = async () => download(await ask("csv", this.#rows), "numbers.csv");
  }

  get #rows() {
    return this.#sheets.flatMap((sheet) => sheet.rows);
  }

  #add(files) {
    const sheets = files.map((file) => {
      const sheet = new Sheet(file.name, {
        changed: () => this.#summarise(),
        removed: () => this.#remove(sheet),
      });
      this.#queue = this.#queue.then(() => this.#read(file, sheet));
      return sheet;
    });
    this.#sheets.unshift(...sheets);
    byId("sheets").prepend(...sheets.map((sheet) => sheet.element));
    this.#summarise();
  }

  async #read(file, sheet) {
    if (!this.#sheets.includes(sheet)) return;
    try {
      const limit = this.studio.max_picture_bytes;
      if (file.size > limit) throw new Refusal({ key: "upload", values: { limit: limit / 1e6 } });
      sheet.show(await ask("read", file));
    } catch (error) {
      sheet.fail(error.explanation ?? String(error));
    }
    this.#summarise();
  }

  #remove(sheet) {
    this.#sheets = this.#sheets.filter((other) => other !== sheet);
    sheet.element.remove();
    this.#summarise();
  }

  #summarise() {
    const rows = this.#rows;
    const unsure = rows.filter((row) => row.unsure).length;
    byId("drop").classList.toggle("compact", this.#sheets.length > 0);
    byId("results").hidden = !rows.length;
    byId("read-summary").replaceChildren(say("read.summary", { count: rows.length, unsure }));
  }
}
