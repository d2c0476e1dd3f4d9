// Finding a place, sensor, bus or line by any of its names, however it is spelt.

import { button, byId, fill, make } from "page/elements.js";
import { choose, city } from "page/state.js";
import { number } from "page/words.js";

const FIRST_FOUND = 8;
const ORDER = ["place", "line", "sensor", "bus"];
const indexes = new WeakMap();

const wordsOf = (text) => text.toLowerCase().normalize("NFKD").replace(/[\p{M}'‘’]/gu, "").match(/[\p{L}\p{N}]+/gu) ?? [];
const inFull = (word) => (Object.hasOwn(city.abbreviations, word) ? city.abbreviations[word] : word);

/** Each way to call each entity, with no spaces, as it is written and with no abbreviations. */
function index() {
  if (!indexes.has(city)) {
    const spelt = (name) => ({ name, written: wordsOf(name).join(""), full: wordsOf(name).map(inFull).join("") });
    indexes.set(city, city.entities().map(([kind, entity]) => ({ kind, entity, id: wordsOf(entity).join(""), names: city.names(kind, entity).map(spelt) })));
  }
  return indexes.get(city);
}

function matches(query) {
  const words = wordsOf(query);
  const [typed, full] = [words.join(""), words.map(inFull).join("")];
  const found = [];
  for (const { kind, entity, id, names } of index()) {
    const has = (name) => (word) => word === kind || id.includes(word) || name.written.includes(word) || name.full.includes(inFull(word));
    const fitting = words.length ? names.filter((name) => words.every(has(name))) : names.filter(({ name }) => name.includes(query));
    if (!fitting.length) continue;
    const closeness = (name) => (name.full === full ? 0 : name.full.startsWith(full) ? 1 : name.full.includes(full) ? 2 : 3);
    const best = fitting.reduce((one, other) => (closeness(other) < closeness(one) ? other : one));
    const order = ORDER.includes(kind) ? ORDER.indexOf(kind) : ORDER.length;
    found.push({ kind, entity, by: best.name, rank: [typed === id || typed === kind + id ? 0 : 1, order, closeness(best), best.full.length] });
  }
  return found.sort((a, b) => a.rank.map((it, place) => it - b.rank[place]).find(Boolean) ?? 0);
}

function list(most = FIRST_FOUND) {
  const query = byId("find").value.trim();
  const found = query ? matches(query) : [];
  const entries = found.slice(0, most).map(({ kind, entity, by }) => {
    const name = city.name(kind, entity);
    const pick = () => ((byId("find").value = ""), choose(kind, entity), list());
    const label = make("span", name, by !== name && by !== entity && make("small.soft", by));
    return make("li", { "data-key": `${kind} ${entity}` }, button("", "found", pick, label, make("span.soft", city.kindName(kind))));
  });
  const more = () => (byId("find").focus(), list(most + 200));
  fill(
    byId("found"),
    entries,
    found.length > most && make("li.rest", button("link", "rest", more, `Show ${number(found.length - most)} more`)),
    query && !found.length && make("li", make("p", "Nothing has that name.")),
  );
}

byId("find").addEventListener("input", () => list());
byId("find").addEventListener("keydown", ({ key }) => {
  if (key === "Enter") byId("found").querySelector("button")?.click();
  if (key === "ArrowDown") byId("found").querySelector("button")?.focus();
});
