// The contents, what the reader has chosen, and who is told when either changes.

export let city;
export const view = { time: 0, chosen: null, zoomed: false, listing: false, usual: "", lateness: "late", shown: {} };
const listeners = { time: [], change: [], choice: [] };

export const on = (event, listener) => listeners[event].push(listener);
const tell = (event) => listeners[event].forEach((listener) => listener());
export const setCity = (contents) => (city = contents);

export function setTime(time) {
  view.time = Math.min(Math.max(time, city.since), city.until);
  tell("time");
}

export function change(choices) {
  Object.assign(view, choices);
  tell("change");
  setTime(view.time);
}

export function choose(kind, entity, { episode, time = view.time } = {}) {
  episode ??= city.ranked.find((it) => kind === "place" && it.place === entity && it.start < time && time <= it.end)?.id;
  change({ chosen: { kind, entity, episode, around: time }, zoomed: Boolean(episode), time });
  tell("choice");
}
