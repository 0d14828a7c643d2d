// The console's client of /api/v1.
import { parseExact } from "./json.js";

// The key is the half of a session that a cookie cannot hold, since cookies also go to a host's other ports.
const keyName = "flowbridge-session";

/** Who is signed in. `onEnd` hears when the engine no longer takes the session. */
export const session = { readOnly: true, onEnd: () => {} };

/** A status of 0 means that the engine did not answer. */
export class ApiError extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const unreachable = () => new ApiError("The engine does not answer.", 0);

/** @param {string} path @param {RequestInit} init */
async function request(path, init) {
  const headers = { "Flowbridge-Session": localStorage.getItem(keyName) ?? "", ...init.headers };
  const response = await fetch("api/v1" + path, { ...init, headers }).catch(() => Promise.reject(unreachable()));
  if (response.ok) return response;
  if (response.status === 401) session.onEnd();
  const refusal = await response.json().catch(() => ({}));
  throw refusal.error ? new ApiError(refusal.error, response.status) : unreachable(); // as from a proxy
}

/** Exact parsing is slow, so it is kept for replies with a long integer or a numeric key. @param {string} text */
const parseReply = (text) => (/[:,[]-?\d{16,}[,}\]]|,"\d+":/.test(text) ? parseExact(text) : JSON.parse(text));

/** @param {Record<string, string | number | undefined>} fields */
export function queryOf(fields) {
  const given = Object.entries(fields).filter(([, value]) => value);
  return given.length ? "?" + new URLSearchParams(given.map(([name, value]) => [name, String(value)])) : "";
}

/** @param {string} name */
export const flowPath = (name) => "/flows/" + encodeURIComponent(name);

/** @param {object | undefined} body @param {AbortSignal} [signal] @returns {RequestInit} */
const sending = (body, signal) => (body ? { method: "POST", body: JSON.stringify(body), signal } : { signal });

/** A GET, or with a body a POST.
 * @template T @param {string} path @param {{body?: object, signal?: AbortSignal}} [options] @returns {Promise<T>} */
export async function call(path, { body, signal } = {}) {
  return parseReply(await (await request(path, sending(body, signal))).text());
}

/** @template T @param {string} path @param {{body?: object, signal?: AbortSignal}} options @returns {AsyncGenerator<T>} */
export async function* stream(path, { body, signal }) {
  const response = await request(path, sending(body, signal));
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let unfinished = ""; ; ) {
      const { done, value } = await reader.read().catch(() => Promise.reject(new ApiError("Lost the engine before the end of its reply.", 0)));
      if (done) return;
      const lines = value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines.map(parseReply)) {
        if (line.error) throw new ApiError(line.error, response.status);
        yield line.event;
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** With no token, it takes up the session that this browser has. @param {string} [token] */
export async function signIn(token) {
  if (!token && !localStorage.getItem(keyName)) throw new ApiError("Not signed in.", 401);
  /** @type {Session} */
  const { key, read_only } = await (await request("/session", token ? { method: "POST", headers: { Authorization: "Bearer " + token } } : {})).json();
  if (key) localStorage.setItem(keyName, key);
  session.readOnly = read_only;
}

export function signOut() {
  request("/session", { method: "DELETE" }).catch(() => {}); // the cookie is of no use without the key
  localStorage.removeItem(keyName);
  session.onEnd();
}
