// The page's address holds the entity, the time and the range, so that it can be reloaded or sent.

import { change, city, on, view } from "page/state.js";
import { iso } from "page/words.js";

// Browsers refuse an address that changes many times a second, as it would while playing.
const PAUSE_MILLISECONDS = 400;
let written = -Infinity;
let timer;

/** The choices that the address holds. What it lacks, or has wrong, is left out. */
export function addressed() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [time, span] = [Date.parse(given.get("time")) / 1000, Number(given.get("range") ?? NaN)];
  const [kind, entity] = [...given].find(([name]) => city.kinds.includes(name)) ?? [];
  return {
    ...(kind && { chosen: { kind, entity } }),
    ...(span >= 0 && { span }),
    ...(Number.isFinite(time) && { time, following: false, from: time - (span || 0) / 2 }),
  };
}

function write() {
  const held = new URLSearchParams(view.chosen ? [[view.chosen.kind, view.chosen.entity]] : []);
  if (!view.following) held.set("time", iso(view.time));
  held.set("range", view.span);
  const hash = `#${held.toString().replaceAll("%3A", ":")}`;
  if (hash === location.hash) return;
  history.replaceState(null, "", hash);
  written = performance.now();
}

on("choice", write);
on("time", () => {
  clearTimeout(timer);
  if (performance.now() - written > PAUSE_MILLISECONDS) write();
  else timer = setTimeout(write, PAUSE_MILLISECONDS);
});
addEventListener("hashchange", () => city && change(addressed()));
