// Making elements, and bringing the page up to date with them.
// Text is only ever added as text, so no name can become markup.

import { change, choose, city, view } from "page/state.js";
import { number } from "page/words.js";

const SVG = new Set(["svg", "g", "rect", "text", "title"]);

export const byId = (id) => document.getElementById(id);
export const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `make("td.number", {title}, ...children)`. The attributes may be left out. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ""}`;
const inUse = (node) => node.contains(document.activeElement) || getSelection().containsNode(node, true);

/**
 * Gives an element these children, touching only what differs. So a selection, the focus, a click
 * that is under way and a scrolled table all survive. A `data-key` tells siblings apart.
 */
export function fill(element, ...children) {
  const spare = new Map();
  for (const old of [...element.childNodes].reverse()) {
    if (!spare.has(identity(old))) spare.set(identity(old), []);
    spare.get(identity(old)).push(old);
  }
  const wanted = present(children).map((child) => {
    const made = child instanceof Node ? child : document.createTextNode(child);
    const old = spare.get(identity(made))?.pop();
    return old ? update(old, made) : made;
  });
  for (const olds of spare.values()) olds.forEach((old) => old.remove());
  let next = element.firstChild;
  for (const node of wanted) {
    // A node that is moved loses the focus, so the others make way for it.
    if (node !== next && node.isConnected && inUse(node)) {
      while (next !== node) {
        next = next.nextSibling;
        element.append(next.previousSibling);
      }
    }
    if (node === next) next = node.nextSibling;
    else element.insertBefore(node, next);
  }
  return element;
}

function update(old, made) {
  if (made.nodeType === Node.TEXT_NODE) {
    if (old.data !== made.data) old.data = made.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!made.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of made.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = made.onclick;
  return fill(old, [...made.childNodes]);
}

export const bodyOf = (section) => byId(section).querySelector(".body");
export const note = (...text) => make("p.note", text);
export const percentOf = (share) => `${+(100 * share).toFixed(3)}%`;
export const axis = (ticks) => ticks.map(([share, text]) => make("span", { style: { left: percentOf(share) } }, text));

export const button = (classes, key, onclick, ...children) =>
  make(`button.${classes}`, { type: "button", "data-key": key, onclick }, children);

export const entityLink = (kind, entity, time) =>
  button("link", `${kind} ${entity}`, () => choose(kind, entity, time), city.name(kind, entity));

export function toggle(label, pressed, onclick) {
  const made = button("plain", label, onclick, label);
  made.setAttribute("aria-pressed", pressed);
  return made;
}

/** Gives a select its [value, label] options. */
export function offer(select, options, chosen) {
  fill(select, options.map(([value, label]) => make("option", { value, "data-key": value }, label)));
  if (select.value !== String(chosen)) select.value = chosen;
}

/** A heading that begins with # is that of a column of numbers. */
export function table(headings, rows, cellsOf, keyOf = () => undefined) {
  const cell = (tag, index) => (headings[index].startsWith("#") ? `${tag}.number` : tag);
  const head = headings.map((text, index) => make(cell("th", index), text.replace("#", "")));
  const row = (it) => make("tr", { "data-key": keyOf(it) }, cellsOf(it).map((each, index) => make(cell("td", index), [each])));
  return make("div.scroll", make("table", make("thead", make("tr", head)), make("tbody", rows.map(row))));
}

export const meter = (share, tone = "") =>
  make(`span.meter.${tone}`, make("i", { style: { width: percentOf(share) } }));

/** Draws the first rows of a list, with a button for more. */
export function some(name, rows, first, draw) {
  const count = view.shown[name] ?? first;
  const more = () => change({ shown: { ...view.shown, [name]: count + 4 * first } });
  const label = `Show more (${number(rows.length - count)} left)`;
  return [draw(rows.slice(0, count)), rows.length > count && button("plain.more", name, more, label)];
}

export const leftOut = ({ count, rows }, what) =>
  count > rows.length && note(`Only the first ${number(rows.length)} of ${number(count)} ${what} are on this page.`);

export function reveal(element) {
  const behavior = matchMedia("(prefers-reduced-motion: reduce)").matches ? "auto" : "smooth";
  element.scrollIntoView({ block: "nearest", behavior });
}
