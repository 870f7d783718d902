// Light or dark: the system's choice, until the user makes their own.

import { byId, el } from "./dom.js";

const KEY = "spar-theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const page = document.documentElement;
/** @type {Map<string, string>} */
const resolved = new Map();

/**
 * One of the style sheet's colours, in a form that a canvas takes.
 * @param {string} name
 */
export function colour(name) {
  if (!resolved.has(name)) {
    const probe = document.body.appendChild(el("i", {}));
    probe.style.color = `var(--${name})`;
    resolved.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return /** @type {string} */ (resolved.get(name));
}

function changed() {
  resolved.clear();
  dispatchEvent(new Event("theme"));
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch (_error) {
    // A sandboxed report has none, and the choice then lasts as long as the page.
  }
}

export function setUpTheme() {
  withStorage((storage) => (page.style.colorScheme = storage.getItem(KEY) || ""));
  prefersDark.addEventListener("change", changed);
  byId("theme").addEventListener("click", () => {
    const isDark = page.style.colorScheme ? page.style.colorScheme === "dark" : prefersDark.matches;
    page.style.colorScheme = isDark ? "light" : "dark";
    withStorage((storage) => storage.setItem(KEY, page.style.colorScheme));
    changed();
  });
}
