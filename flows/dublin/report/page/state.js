// The contents, what the reader has chosen, and who is told when either changes.

export let city;

/**
 * `span` is the seconds that a timeline shows, from `from`, or 0 for the whole run.
 * While `following`, the time is a live run's latest.
 */
export const view = {
  ...{ time: 0, following: false, span: 0, from: 0, chosen: null, bottleneck: null, line: null },
  ...{ listing: false, usual: "", lateness: "late", stops: "", shown: {} },
};
const listeners = { time: [], change: [], choice: [] };

export const on = (event, listener) => listeners[event].push(listener);
const tell = (event) => listeners[event].forEach((listener) => listener());
export const setCity = (contents) => (city = contents);

/** The [from, to] that a timeline shows. */
export function range() {
  const { since, until } = city;
  if (!view.span || view.span >= until - since) return [since, Math.max(until, since + 1)];
  const from = Math.min(Math.max(view.from, since), until - view.span);
  return [from, from + view.span];
}

/** Moves the time, and the range too if the time has left it. Returns whether it had. */
function move(time) {
  view.time = Math.min(Math.max(Math.round(time), city.since), city.until);
  const [from, to] = range();
  const left = view.time < from || view.time > to;
  if (left) view.from = view.time - view.span / (view.following ? 4 : 2);
  return left;
}

export function setTime(time) {
  view.following = city.live && time >= city.until;
  if (move(time)) tell("change");
  tell("time");
}

export function change(choices) {
  Object.assign(view, choices);
  move(view.following ? city.until : view.time);
  tell("change");
  tell("time");
}

/** Opens an entity's timeline. The range keeps its length. */
export function choose(kind, entity, time) {
  const moved = time === undefined ? {} : { time, following: false, from: time - view.span / 2 };
  change({ chosen: { kind, entity }, bottleneck: null, ...moved, ...(kind === "line" && { line: entity }) });
  tell("choice");
}
