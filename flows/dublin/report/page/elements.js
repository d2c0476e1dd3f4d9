// Making elements. Text is only ever added as text, so no name can become markup.

import { change, view } from "page/state.js";
import { number } from "page/words.js";

export const byId = (id) => document.getElementById(id);
export const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `make("td.number", {title}, ...children)`. The attributes may be left out. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.addEventListener("click", value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of present(children)) element.append(child);
  return element;
}

export const bodyOf = (section) => byId(section).querySelector(".body");
export const note = (...text) => make("p.note", text);
export const percentOf = (share) => `${100 * share}%`;

export const axis = (ticks) => ticks.map(([share, text]) => make("span", { style: { left: percentOf(share) } }, text));

/** A `key` lets the button keep the focus when the page is drawn again. */
export const button = (classes, key, onclick, ...children) =>
  make(`button.${classes}`, { type: "button", "data-key": key, onclick }, children);

export function toggle(label, pressed, onclick) {
  const made = button("plain", label, onclick, label);
  made.setAttribute("aria-pressed", pressed);
  return made;
}

/** A heading that begins with # is that of a column of numbers. */
export function table(headings, rows) {
  const cell = (tag, index) => (headings[index].startsWith("#") ? `${tag}.number` : tag);
  const head = headings.map((text, index) => make(cell("th", index), text.replace("#", "")));
  const body = rows.map((row) => make("tr", row.map((it, index) => make(cell("td", index), it))));
  return make("div.scroll", make("table", make("thead", make("tr", head)), make("tbody", body)));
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
