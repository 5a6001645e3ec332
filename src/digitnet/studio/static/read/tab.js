// The Read tab: sends files, lists their pages, shows one for checking, and saves the results.
// The server keeps the pages and their corrections, so they outlast this page.

import { byId, make, setText } from "../../draw/dom.js";
import { msg, plural } from "../../draw/text.js";
import { copy, download, toast } from "../notices.js";
import { ask, beforeReload, coalesced, facts, inOwnLanguage, repeating } from "../server.js";
import { Editor } from "./editor.js";
import { droppedFiles, namedFiles } from "./files.js";

const [BUSY_MILLISECONDS, IDLE_MILLISECONDS] = [200, 2000]; // between polls
const PLACE_KEY = "digitnet-page";

const pathOf = ({ file, page }) => `readings/${file}/${page}`;
const nameOf = (page) => (page.count === 1 ? page.name : msg("{name}, page {page}", page));
const sum = (pages, key) => pages.reduce((total, page) => total + (page[key] ?? 0), 0);

export class ReadTab {
  #pages = []; // as the server lists them
  #path = sessionStorage.getItem(PLACE_KEY); // of the page that is wanted
  #editor = null;
  #unsaved = new Map(); // sheets, by path
  #toSend = 0;
  #sending = Promise.resolve();
  #listed = "";
  #refresh = repeating(
    () => this.#fetch(),
    () => (this.#waiting ? BUSY_MILLISECONDS : IDLE_MILLISECONDS),
  );
  #save = coalesced(() => this.#sendCorrections());

  constructor({ show }) {
    const take = async (event, files) => {
      event.preventDefault();
      show();
      this.#add(await files);
    };
    addEventListener("paste", (event) => {
      const { files, types } = event.clipboardData; // a spreadsheet copies its cells as a picture too
      const isForField = event.target.matches?.("input") && types.includes("text/plain");
      if (files.length && !isForField) take(event, namedFiles(files));
    });
    addEventListener("drop", (event) => {
      byId("drop").classList.remove("over");
      if (event.dataTransfer.types.includes("Files")) take(event, droppedFiles(event.dataTransfer));
    });
    addEventListener("dragover", (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      byId("drop").classList.add("over");
    });
    addEventListener("dragleave", () => byId("drop").classList.remove("over"));
    addEventListener(
      "beforeunload",
      (event) => (this.#unsaved.size || this.#toSend) && event.preventDefault(),
    );
    beforeReload.push(this.#save, () => this.#sending);

    byId("choose").onclick = () => byId("files").click();
    byId("files").onchange = ({ target }) => {
      this.#add(namedFiles(target.files));
      target.value = "";
    };
    byId("example-sheet").onclick = async () =>
      this.#add([{ name: "example.png", file: await ask("example-sheet") }]);
    byId("next-doubt").onclick = () => this.#nextDoubt();
    byId("copy-text").onclick = () => this.#copy("export/clipboard").then(() => this.#nameMissing());
    byId("save-xlsx").onclick = () => this.#download("xlsx");
    byId("save-csv").onclick = () => this.#download("csv");
    byId("remove-all").onclick = () => this.#remove(this.#pages, msg("Removed all files."));
    this.#refresh();
  }

  get #waiting() {
    return this.#toSend + sum(this.#pages, "waiting");
  }

  #add(files) {
    if (!files.length) toast(msg("That folder holds no files."), { isError: true });
    this.#toSend += files.length;
    this.#showList();
    files.forEach(({ name, file }, n) => {
      this.#sending = this.#sending.then(async () => {
        try {
          const limit = facts.maxPictureBytes / 1e6;
          if (file.size > facts.maxPictureBytes)
            throw Error(msg("The upload is over {limit} MB. Send a smaller one.", { limit }));
          const number = await ask(`readings?${new URLSearchParams({ name })}`, file);
          if (n === 0) this.#path = pathOf({ file: number, page: 1 });
        } catch (error) {
          toast(msg("{name} was not read. {reason}", { name, reason: error.message }), { isError: true });
        }
        await this.#refresh();
        this.#toSend--;
        this.#showList();
      });
    });
  }

  async #fetch() {
    await this.#save();
    const wanted = this.#path;
    const pages = await ask("readings");
    if (wanted !== this.#path) return void this.#refresh();
    this.#pages = pages;
    const page = pages.find((page) => pathOf(page) === wanted) ?? pages[0];
    const path = (this.#path = page && pathOf(page));
    sessionStorage.setItem(PLACE_KEY, path);
    const note = page?.waiting ? msg("Reading…") : inOwnLanguage(page?.error);
    const shown = this.#editor?.page;
    if (!page || note) this.#editor = null;
    else if (shown?.path !== path || (shown.sheet.revision < page.revision && !this.#unsaved.has(path))) {
      this.#editor = this.#editorOf({ path, ...(await ask(path)) });
    }
    byId("sheet").hidden = !this.#editor;
    byId("page-note").hidden = !note;
    byId("page-note").classList.toggle("error", !page?.waiting);
    setText(byId("page-note"), note);
    setText(byId("sheet-name"), page ? nameOf(page) : "");
    this.#showList();
  }

  #editorOf(page) {
    return new Editor(page, {
      changed: () => {
        this.#unsaved.set(page.path, page.sheet);
        this.#refresh();
      },
      next: () => this.#nextDoubt(),
      copy: (block) => this.#copy(`${page.path}/clipboard?block=${block}`),
    });
  }

  /** If the studio does not answer, the corrections wait here until it does. */
  async #sendCorrections() {
    for (const [path, sheet] of this.#unsaved) {
      const sent = JSON.stringify(sheet);
      try {
        const revision = await ask(path, sheet, "PUT");
        if (JSON.stringify(sheet) === sent) this.#unsaved.delete(path);
        else this.#save();
        sheet.revision = revision;
      } catch (error) {
        if (!error.status) throw error;
        toast(error.message, { isError: true });
        this.#unsaved.delete(path);
        sheet.revision = -1; // so that the server's is shown
      }
    }
  }

  #open(page) {
    this.#path = pathOf(page);
    return this.#refresh();
  }

  /** On this page, or else on the next that has one, and round again. Returns whether there is one. */
  #nextDoubt() {
    const at = this.#pages.findIndex((page) => pathOf(page) === this.#path);
    const other = [...this.#pages.slice(at + 1), ...this.#pages.slice(0, at)].find(({ doubts }) => doubts);
    const place = this.#editor?.nextDoubt(true) ?? (other ? null : this.#editor?.nextDoubt());
    if (place) this.#editor.focus(place);
    else if (other) {
      document.activeElement.blur(); // keys that come before the next page must not change this one
      this.#open(other).then(() => this.#editor?.focus(this.#editor.nextDoubt()));
    }
    return Boolean(place || other);
  }

  async #remove(pages, notice) {
    const files = new Set(pages.map((page) => page.file));
    const setRemoved = async (removed) => {
      for (const file of files) await ask(`readings/${file}`, { removed }, "PATCH");
      await (removed ? this.#refresh() : this.#open(pages[0]));
    };
    await setRemoved(true);
    toast(notice, { undo: () => setRemoved(false) });
  }

  #copy(path) {
    return copy(
      this.#save().then(() => ask(path)),
      ["text/plain", "text/html"],
    );
  }

  async #download(format) {
    await this.#save();
    download(await ask(`export/${format}`), `numbers.${format}`);
    this.#nameMissing();
  }

  #nameMissing() {
    const names = this.#pages
      .filter((page) => inOwnLanguage(page.error))
      .map(nameOf)
      .join(", ");
    if (names) toast(msg("These could not be read, and are left out: {names}", { names }), { isError: true });
  }

  #showList() {
    const [pages, waiting] = [this.#pages, this.#waiting];
    const counts = { count: sum(pages, "numbers"), doubts: sum(pages, "doubts") };
    byId("drop").classList.toggle("compact", pages.length + waiting > 0);
    byId("results").hidden = !(pages.length + waiting);
    setText(
      byId("read-summary"),
      waiting
        ? plural("Reading… {count:,} page is left.", "Reading… {count:,} pages are left.", waiting)
        : msg("Numbers: {count:,} · to check: {doubts:,}", counts),
    );
    byId("next-doubt").disabled = !counts.doubts;
    for (const id of ["copy-text", "save-xlsx", "save-csv"]) byId(id).disabled = waiting > 0;

    // Items are made again only if the pages change, so that focus and clicks survive.
    const listed = String(pages.map(pathOf));
    if (listed !== this.#listed) byId("pages").replaceChildren(...pages.map((page) => this.#item(page)));
    this.#listed = listed;
    pages.forEach((page, n) => {
      const button = byId("pages").children[n].firstChild;
      const hasFailed = Boolean(inOwnLanguage(page.error));
      button.ariaCurrent = pathOf(page) === this.#path;
      button.classList.toggle("error", hasFailed);
      setText(button.lastChild, page.waiting ? "…" : hasFailed ? "!" : String(page.doubts || ""));
    });
  }

  /** A file's later pages show only their numbers, and its last has the button that removes it. */
  #item(page) {
    const open = { onclick: () => this.#open(page), title: nameOf(page) };
    const remove = {
      class: "remove",
      "data-once": true,
      "aria-label": msg("Remove {name}", page),
      onclick: () => this.#remove([page], msg("Removed {name}.", page)),
    };
    return make(
      "li",
      {},
      make("button", open, make("span", {}, page.page === 1 ? nameOf(page) : page.page), make("b")),
      page.page === page.count && make("button", remove, "×"),
    );
  }
}
