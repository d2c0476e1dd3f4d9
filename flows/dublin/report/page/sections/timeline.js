// One entity's lanes, one above the other, under a few sentences on the chosen time.

import { axis, byId, entityLink, fill, make, note, percentOf, some, table } from "page/elements.js";
import { inRange, ownLanes, relatedLanes } from "page/sections/lanes.js";
import { change, city, range, setTime, view } from "page/state.js";
import { capital, count, duration, iso } from "page/words.js";

const MOST_RELATED = 12;
let own = [];

function drawLane(lane, [from, to]) {
  const share = (time) => (Math.min(Math.max(time, from), to) - from) / (to - from);
  const bars = [];
  for (const span of inRange(lane.spans, [from, to])) {
    const last = bars.at(-1);
    // Spans too close to be seen apart are drawn as one.
    if (last?.value === span.value && share(span.start) - share(last.end) < 0.0005) last.end = span.end;
    else bars.push({ ...span });
  }
  const drawn = bars.map(({ start, end, value }) => {
    const style = { left: percentOf(share(start)), width: percentOf(share(end) - share(start)) };
    if (lane.look === "chance") style.height = percentOf(Number(value));
    const when = city.clock.between(start, Math.min(end, city.until), end === Infinity, true);
    const title = value === "true" ? when : `${city.valueName(lane.fluent, value)}, ${when}`;
    // A narrow bar is drawn wider than its time, so a click on it must be brought inside.
    const onclick = (event) => (event.stopPropagation(), setTime(Math.min(Math.max(clicked(event), start + 1), end)));
    return make(`i.${lane.byValue ? value : ""}`, { style, title, onclick }, lane.written && value);
  });
  const clicked = ({ clientX, target }) => {
    const box = target.closest(".track").getBoundingClientRect();
    return from + ((clientX - box.left) / box.width) * (to - from);
  };
  const label = lane.further ? null : lane.link ? entityLink(...lane.link) : lane.label;
  return make(
    `div.lane.${lane.further ? "" : "first"}`,
    { "data-key": [lane.link, lane.fluent, lane.value].join() },
    make("div.label", label),
    make("div.value", lane.value),
    make(`div.track.${lane.look ?? ""}`, { onclick: (event) => setTime(clicked(event)), "aria-hidden": true }, drawn),
  );
}

function intervalTable(lanes) {
  const rows = lanes
    .filter((lane) => lane.look !== "chance")
    .flatMap((lane) => inRange(lane.spans, range()).map((span) => ({ lane, ...span })))
    .sort((a, b) => a.start - b.start);
  const row = ({ lane, start, end, value }) => [
    lane.link ? `${capital(lane.link[0])} ${city.name(...lane.link)}` : lane.label,
    value === "true" ? (lane.says ?? "yes") : [lane.says && `${lane.says}: `, city.valueName(lane.fluent, value)],
    city.clock.between(start, end === Infinity ? start : end, end === Infinity, true),
    duration(Math.min(end, city.until) - start),
  ];
  const key = ({ lane, start, value }) => [lane.link, lane.fluent, value, start].join();
  const listed = view.listing && some("intervals", rows, 25, (it) => table(["What", "Value", "When", "#Length"], it, row, key));
  const onclick = (event) => (event.preventDefault(), change({ listing: !view.listing }));
  return make("details", view.listing ? { open: "" } : {}, make("summary", { onclick }, `The ${count(rows.length, "interval")} as a table`), listed);
}

export function drawTimeline() {
  if (!view.chosen) return void fill(byId("timeline-title"), "Timeline");
  const { kind, entity } = view.chosen;
  const name = city.name(kind, entity);
  const aside = kind === "place" ? (name === entity ? "place" : `place ${entity}`) : kind === "sensor" && city.sensors.get(entity)?.street;
  fill(byId("timeline-title"), kind === "place" ? name : `${capital(city.kindName(kind))} ${name}`, aside && make("span.soft", aside));
  own = ownLanes(kind, entity);
  const related = relatedLanes(kind, entity, range()).filter(([, lanes]) => lanes.length);
  const draw = (lanes) => lanes.map((lane) => drawLane(lane, range()));
  fill(
    byId("lanes"),
    own.length ? draw(own) : note("None of the fluents of this run is about it."),
    related.map(([heading, lanes]) => [make("h3", heading), some(heading, lanes, MOST_RELATED, draw)]),
    make("div.axis", { "aria-hidden": true }, axis(city.clock.ticks(...range(), Math.max(4, byId("timeline").clientWidth / 100)))),
  );
  fill(byId("listing"), intervalTable([...own, ...related.flatMap(([, lanes]) => lanes)]));
}

const holding = (lane) => lane.spans.find((span) => span.start < view.time && view.time <= span.end);

/** What `liffey explain --brief` says of an episode, and else what holds now. */
function story() {
  const episode = city.episodeAt(view.chosen, view.time);
  if (episode) return episode.brief;
  const at = city.clock.at(view.time);
  if (view.chosen.kind === "place" && city.fluents.has("congestion")) {
    const sides = own.filter((lane) => lane.fluent === "report.heard").map(holding).filter(Boolean);
    if (sides.some((span) => span.value !== "readings")) return `At ${at} it was not congested.`;
    return `At ${at} no congestion is known: ${sides.length ? "its sensors were counting, but could not judge that" : "nothing that could show it was heard"}.`;
  }
  const said = (lane) => {
    const { start, end, value } = holding(lane);
    const what = value === "true" ? lane.label : `${lane.label}: ${city.valueName(lane.fluent, value)}`;
    return `${what}, ${city.clock.between(start, Math.min(end, city.until), end === Infinity)}.`;
  };
  const notable = own.filter((lane) => lane.look && holding(lane));
  return notable.length ? notable.map(said).join(" ") : `At ${at} nothing of note held.`;
}

const shellWord = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** A mailed page must not hold a path, so the folder is wherever the page was opened from. */
function folder() {
  if (city.folder || location.protocol !== "file:") return city.folder ?? ".";
  const path = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "") || "/";
  return location.host ? `//${location.host}${path}` : path.replace(/^\/(?=[A-Za-z]:)/, "");
}

function command() {
  const lanes = own.filter((lane) => !lane.fluent.startsWith("report."));
  const fluent = (view.chosen.kind === "place" ? lanes[0] : (lanes.find(holding) ?? lanes[0]))?.fluent;
  if (!fluent) return null;
  const words = [folder(), fluent, view.chosen.entity, iso(view.time)];
  const options = words.some((word) => word.startsWith("-")) ? ["--"] : [];
  return ["For the reason, down to the input rows: ", make("code", { id: "explain" }, ["liffey", "explain", ...options, ...words].map(shellWord).join(" "))];
}

/** Draws the parts that change with the time. */
export function drawMoment() {
  byId("chart").hidden = byId("listing").hidden = !view.chosen;
  fill(byId("story"), view.chosen ? story() : "Choose a place on the map, or find a place, sensor, bus or line.");
  fill(byId("command"), view.chosen && command());
  const [from, to] = range();
  byId("cursor").style.left = percentOf((view.time - from) / (to - from));
}
