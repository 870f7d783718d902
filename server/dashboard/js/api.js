// Talks to the server; or, in a report, reads the answers that were saved in the page.

import { byId } from "./dom.js";

const PATIENCE_MS = 20000;
const TOKEN = "spar-token";

const saved = document.getElementById("snapshot");
/** @type {Record<string, any> | null} */
const snapshot = saved && JSON.parse(saved.textContent || "");

export const isReport = snapshot !== null;

/** Whatever answered was not the run's server, or nothing did. */
export class Unreachable extends Error {}

/**
 * Whether commands can change the run.
 * @param {Status} status
 */
export const isLive = (status) => status.time !== null && ["running", "paused"].includes(status.state);

/**
 * @param {string} path
 * @param {RequestInit} request
 * @returns {Promise<{ status: number, body: any }>}
 */
async function send(path, request) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), PATIENCE_MS);
  try {
    const response = await fetch(`api/v1/${path}`, { ...request, signal: abort.signal });
    return { status: response.status, body: await response.json() };
  } catch (_error) {
    throw new Unreachable("The server is not answering.");
  } finally {
    clearTimeout(timer);
  }
}

/** @param {{ status: number, body: any }} reply */
function unwrap({ status, body }) {
  if (status === 200) return body;
  throw new Error(body.message);
}

/** @param {string} path */
export async function get(path) {
  if (!snapshot) return unwrap(await send(path, {}));
  const answer = snapshot[path.split("?")[0]];
  if (answer === undefined) throw new Error("That is not part of this report.");
  return answer;
}

/**
 * Resolves to whether a token was given.
 * @param {boolean} wasRefused
 * @returns {Promise<boolean>}
 */
function askForToken(wasRefused) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("token"));
  const input = /** @type {HTMLInputElement} */ (dialog.querySelector("input"));
  /** @type {HTMLElement} */ (dialog.querySelector(".message")).textContent = wasRefused ? "That token was refused." : "";
  input.value = dialog.returnValue = "";
  if (!dialog.open) dialog.showModal();
  return new Promise((resolve) => {
    const closed = () => {
      if (dialog.returnValue) sessionStorage.setItem(TOKEN, input.value.trim());
      resolve(Boolean(dialog.returnValue));
    };
    dialog.addEventListener("close", closed, { once: true });
  });
}

/**
 * Asks for the token if the server wants one.
 * @param {string} path
 * @param {object} body
 * @returns {Promise<any>}
 */
export async function post(path, body) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = { "content-type": "application/json", ...(token ? { authorization: `Bearer ${token}` } : {}) };
  const reply = await send(path, { method: "POST", headers, body: JSON.stringify(body) });
  if (reply.status !== 401) return unwrap(reply);
  sessionStorage.removeItem(TOKEN);
  if (!(await askForToken(token !== null))) throw new Error("This needs the run's token.");
  return post(path, body);
}

/** Has the page look at the run again now. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/**
 * Returns what the server did.
 * @param {string} name
 * @param {object} details
 * @returns {Promise<string>}
 */
export async function command(name, details = {}) {
  const { message } = await post("control", { command: name, ...details });
  refresh();
  return message;
}
