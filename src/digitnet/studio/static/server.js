// Asking the server, and following it when it stops or starts again.

import { byId } from "../draw/dom.js";
import { msg, setWords } from "../draw/text.js";

export const facts = JSON.parse(byId("facts").textContent);
export const language = document.documentElement.lang;
setWords(facts.words);

/** Of a text that the server keeps in both languages. */
export const inOwnLanguage = (translations) => translations?.[language.slice(0, 2)] ?? "";

/** Jobs that must succeed before the page is loaded again. */
export const beforeReload = [];

export const reload = coalesced(async () => {
  await Promise.all(beforeReload.map((job) => job()));
  location.reload();
  await new Promise(() => {}); // the page is going
});

/** The server's own explanation; or with no `status`, it did not answer. */
export class RequestError extends Error {
  constructor({ error, field }, status) {
    super(error);
    Object.assign(this, { field, status });
  }
}

/** A file is sent as it is, and anything else as JSON. JSON comes back parsed, and a file as a Blob. */
export async function ask(path, body, method = body === undefined ? "GET" : "POST") {
  const headers = { "x-studio": facts.identity, "x-language": language };
  if (body !== undefined && !(body instanceof Blob)) {
    headers["content-type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(`api/${path}`, { method, headers, body }).catch(() => null);
  const isAnswered = response && response.status <= 500; // a proxy says 502 or more for a studio that has ended
  byId("offline").hidden = Boolean(isAnswered);
  if (!isAnswered) throw new RequestError({ error: msg("The studio does not answer.") });
  if ((response.headers.get("x-studio") ?? facts.identity) !== facts.identity) reload();
  const isJson = response.headers.get("content-type") === "application/json";
  if (response.ok) return isJson ? response.json() : response.blob();
  const unknown = { error: msg("Something went wrong. The studio's terminal says what.") };
  throw new RequestError(isJson ? await response.json() : unknown, response.status);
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

/** Wrap a job so that it also runs again `pause()` milliseconds after each run, even one that failed. */
export function repeating(job, pause) {
  let timer;
  const run = coalesced(async () => {
    clearTimeout(timer);
    try {
      await job();
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
    } finally {
      timer = setTimeout(run, pause());
    }
  });
  return run;
}
