// Telling the user what was done or went wrong, and handing out text and files.

import { byId, make } from "../draw/dom.js";
import { msg } from "../draw/text.js";
import { RequestError } from "./server.js";

const MOST_TOASTS = 4;

/** With `undo`, it has a button that calls it. */
export function toast(text, { isError = false, undo } = {}) {
  const onclick = async () => {
    await undo();
    element.remove();
  };
  const button = undo && make("button", { class: "small", "data-once": true, onclick }, msg("Undo"));
  const element = make("p", { class: isError && "error" }, make("span", {}, text), button);
  byId("toasts").append(element);
  if (byId("toasts").children.length > MOST_TOASTS) byId("toasts").firstChild.remove();
  setTimeout(() => element.remove(), undo || isError ? 20_000 : 3000);
}

/** `contents` holds text by media type, and may be a promise: Safari copies only during the click. */
export async function copy(contents, types = ["text/plain"]) {
  const part = async (type) => new Blob([(await contents)[type]], { type });
  const item = new ClipboardItem(Object.fromEntries(types.map((type) => [type, part(type)])));
  await Promise.all([contents, navigator.clipboard.write([item])]);
  toast(msg("Copied."));
}

export function download(blob, name) {
  const link = make("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

addEventListener("unhandledrejection", (event) => {
  const isExplained = event.reason instanceof RequestError;
  if (isExplained) event.preventDefault();
  const text = isExplained
    ? event.reason.message
    : msg("Something went wrong: {error}", { error: event.reason });
  toast(text, { isError: true });
});
