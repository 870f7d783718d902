// Builds elements. Whatever the server sends goes in as text, never as markup.

import { NONE, span } from "./format.js";

/** @param {Child[]} children */
const present = (children) => /** @type {(string | Node)[]} */ (children.filter((child) => child !== null && child !== false));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function el(tag, attributes, ...children) {
  const made = document.createElement(tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...present(children));
  return made;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Replaces an element's children, unless they would be the same. The focus stays on the control that had it.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const fresh = /** @type {HTMLElement} */ (parent.cloneNode());
  fresh.append(...present(children));
  if (fresh.isEqualNode(parent)) return;
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = [...parent.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  parent.replaceChildren(...fresh.childNodes);
  parent.querySelectorAll(".scroll").forEach((box, index) => scrolled[index] && box.scrollTo(scrolled[index][0], scrolled[index][1]));
  if (!focused) return;
  /** @param {Element} control */
  const name = (control) => control.getAttribute("aria-label") || control.getAttribute("href") || control.textContent;
  const same = [...parent.querySelectorAll(focused.tagName)].find((control) => name(control) === name(focused));
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Record<string, string>} attributes
 */
export function button(label, action, attributes = {}) {
  const made = el("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", action);
  return made;
}

/**
 * @param {string} kind Its class.
 * @param {() => unknown} action
 * @param {Child[]} children
 */
export function form(kind, action, ...children) {
  const made = el("form", { class: kind }, ...children);
  made.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
  return made;
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const card = (title, ...children) => el("section", { class: "card" }, el("h2", {}, title), ...children);

/** @param {string} text */
export const note = (text) => el("p", { class: "muted" }, text);

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => el("label", { class: "field" }, el("span", {}, label), control);

/** A line beside a control, which says what came of using it. */
export const messageLine = () => el("p", { class: "message", role: "status" });

/**
 * Shows what an action returns, or why it failed. Returns whether it succeeded.
 * @param {HTMLElement} line
 * @param {() => Promise<string | void>} action
 */
export async function attempt(line, action) {
  try {
    line.textContent = "";
    line.textContent = (await action()) || "";
    line.className = "message good";
    return true;
  } catch (error) {
    line.textContent = error instanceof Error ? error.message : String(error);
    line.className = "message bad";
    return false;
  }
}

/**
 * @param {Estimate | null} estimate
 * @param {(value: number) => string} format
 */
export const interval = (estimate, format) =>
  estimate ? el("span", {}, format(estimate.value), " ", estimate.low < estimate.high && el("small", {}, span(estimate, format))) : NONE;

/**
 * @template Row
 * @param {Row[]} rows
 * @param {string} whenEmpty
 * @param {Record<string, (row: Row) => Child>} columns A heading that begins with `#` is that of a column of numbers.
 */
export function table(rows, whenEmpty, columns) {
  if (!rows.length) return el("p", { class: "empty" }, whenEmpty);
  /** @type {(name: string) => Record<string, string>} */
  const align = (name) => (name.startsWith("#") ? { class: "number" } : {});
  const head = el("tr", {}, ...Object.keys(columns).map((name) => el("th", { scope: "col", ...align(name) }, name.replace("#", ""))));
  const body = rows.map((row) => el("tr", {}, ...Object.entries(columns).map(([name, cell]) => el("td", align(name), cell(row)))));
  return el("div", { class: "scroll" }, el("table", {}, el("thead", {}, head), el("tbody", {}, ...body)));
}

/**
 * Pages through a list that is newest first. The first page follows the run, and the others stand still.
 * @param {number} size
 * @param {() => unknown} reload
 */
export function pager(size, reload) {
  /** @type {number[]} */
  const trail = [];
  let oldest = 0;
  /** @param {() => unknown} change */
  const turn = (change) => () => {
    change();
    reload();
  };
  const newer = button("Newer", turn(() => trail.pop()));
  const older = button("Older", turn(() => trail.push(oldest)));
  return {
    root: el("div", { class: "row needs-server" }, newer, older),
    query: () => `limit=${size}` + (trail.length ? `&before=${trail[trail.length - 1]}` : ""),
    /** @param {number | null} before Null is the first page. */
    jump: (before) => trail.splice(0, trail.length, ...(before === null ? [] : [before])),
    /** @param {number[]} keys */
    show(keys) {
      oldest = keys[keys.length - 1];
      newer.disabled = !trail.length;
      older.disabled = keys.length < size;
    },
  };
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
export function svg(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, String(value)));
  return made;
}
