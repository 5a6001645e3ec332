// Asking the server, and telling the user what went wrong.

import { byId } from "./dom.js";
import { hasText, text } from "./text.js";

/** The server's English is exact, so it is used unless the language has a text for this error. */
export class Refusal extends Error {
  constructor({ error, key, values }) {
    super(error);
    Object.assign(this, { key, values });
  }

  get explanation() {
    return hasText(`error.${this.key}`) ? text(`error.${this.key}`, this.values) : this.message;
  }
}

/** Bytes and files are sent as they are, and anything else as JSON. JSON comes back parsed, and a file as a Blob. */
export async function ask(path, body, method = body === undefined ? "GET" : "POST") {
  const raw = body === undefined || body instanceof Blob || ArrayBuffer.isView(body);
  const sent = raw
    ? { body }
    : { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const response = await fetch(`api/${path}`, { method, ...sent }).catch(() => {
    throw new Refusal({ key: "offline" });
  });
  const isJson = response.headers.get("content-type") === "application/json";
  if (!response.ok) throw new Refusal(isJson ? await response.json() : { key: "server" });
  return isJson ? response.json() : response.blob();
}

let timer;

export function toast(message, kind = "note") {
  Object.assign(byId("toast"), { textContent: message, className: kind, hidden: false });
  clearTimeout(timer);
  timer = setTimeout(() => (byId("toast").hidden = true), kind === "note" ? 2000 : 8000);
}

export async function copy(words) {
  await navigator.clipboard.writeText(words);
  toast(text("copied"));
}

/** Wrap a job so that one runs at a time, and calls made meanwhile become one more run after it. */
export function coalesced(job) {
  let running = null;
  let again = false;
  async function loop() {
    try {
      do {
        again = false;
        await job();
      } while (again);
    } finally {
      running = null;
    }
  }
  return () => {
    again = true;
    return (running ??= Promise.resolve().then(loop));
  };
}

addEventListener("unhandledrejection", (event) => {
  toast(event.reason.explanation ?? String(event.reason), "error");
  if (event.reason instanceof Refusal) event.preventDefault();
});
