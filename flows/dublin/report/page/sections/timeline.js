// One entity's fluents, one above the other, and the finder that chooses the entity.

import { axis, bodyOf, button, byId, fill, make, note, percentOf, some, table, toggle } from "page/elements.js";
import { usualTag } from "page/sections/overview.js";
import { entityLink } from "page/sections/tables.js";
import { change, choose, city, setTime, view } from "page/state.js";
import { capital, chance, count, duration, FLUENTS, HOUR, MINUTE, spoken, VALUE_LOOKS, VALUE_ORDER } from "page/words.js";

const MOST_VALUE_LANES = 6;
const MOST_RELATED = 12;
const MOST_FOUND = 8;

/** Lanes are {label, value, look, spans}. A fluent with a few values has one for each. */
function lanesOf(fluent, entity) {
  const [label, look] = FLUENTS.get(fluent.name) ?? [capital(spoken(fluent.name)), ""];
  const spans = fluent.spans(entity);
  const rank = (value) => VALUE_ORDER.indexOf(value);
  const values = [...new Set(spans.map((span) => span.value))].sort((a, b) => rank(a) - rank(b));
  const whole = { label, look, spans, fluent: fluent.name };
  if (look === "chance" || values.every((value) => value === "true")) return [whole];
  if (values.length > MOST_VALUE_LANES || fluent.name === "report.on_line") return [{ ...whole, written: true }];
  return values.map((value, index) => ({
    ...whole,
    further: index > 0,
    value: spoken(value),
    look: VALUE_LOOKS.get(value) ?? look,
    spans: spans.filter((span) => span.value === value),
  }));
}

function ownLanes(kind, entity) {
  const order = [...FLUENTS.keys()];
  const rank = ({ name }) => (FLUENTS.has(name) ? order.indexOf(name) : order.length);
  const moot = ({ name }) => name === "source_disagreement" && city.streams.length < 2;
  const fluents = city.about(kind).filter((fluent) => !moot(fluent)).sort((a, b) => rank(a) - rank(b));
  return fluents.flatMap((fluent) => lanesOf(fluent, entity));
}

const inRange = (spans, [from, to]) => spans.filter((span) => span.end >= from && span.start <= to);

/** Groups of [heading, lanes] about the entities that bear on this one. */
function relatedLanes(kind, entity, range) {
  const linked = (other, look) => ([name, spans]) => ({ link: [other, name], look, spans });
  const seen = (lanes) => lanes.filter((lane) => inRange(lane.spans, range).length);
  if (kind === "place") {
    const sensors = (city.sensorsAt.get(entity) ?? []).map((sensor) => {
      const lane = (name, value, look) => ({ link: ["sensor", sensor], value, look, spans: city.fluent(name).spans(sensor), fluent: name });
      const doubts = seen([{ ...lane("noisy_scats", "not trusted", "noise"), further: true }]);
      return [lane("scats_reported_congestion", "congested", "says"), ...doubts];
    });
    const buses = city.partners("report.discarded_reports", entity, 0).map(linked("bus", "noise"));
    return [
      ["Sensors here", city.fluents.has("scats_reported_congestion") ? sensors.flat() : []],
      ["Buses whose reports were discarded here", seen(buses)],
    ];
  }
  if (kind === "sensor") {
    const places = (city.placesBy.get(entity) ?? []).map((it) => [it, city.fluent("congestion").spans(it)]);
    const pairs = [0, 1].flatMap((side) => city.partners("sensor_flow_noise", entity, side));
    return [
      ["Neighbours that it contradicted", seen(pairs.map(linked("sensor", "noise")))],
      ["Congestion close by", city.fluents.has("congestion") ? places.map(linked("place", "jam")) : []],
    ];
  }
  if (kind === "bus") {
    const places = city.partners("report.discarded_reports", entity, 1);
    return [["Places where its reports were discarded", seen(places.map(linked("place", "noise")))]];
  }
  return kind === "line" ? [["Its buses: raised while early, lowered while late", seen(busesOn(entity))]] : [];
}

function busesOn(line) {
  const onLine = city.fluent("report.on_line");
  return [...onLine.ranges.keys()].map((bus) => {
    const stints = onLine.spans(bus).filter((span) => span.value === line);
    const spans = stints.flatMap(({ start, end }) =>
      inRange(city.fluent("punctuality").spans(bus), [start, end])
        .map((span) => ({ ...span, start: Math.max(span.start, start), end: Math.min(span.end, end) }))
        .filter((span) => span.end > span.start),
    );
    return { link: ["bus", bus], spans, byValue: true };
  });
}

function drawLane(lane, range) {
  const [from, to] = range;
  const share = (time) => (Math.min(Math.max(time, from), to) - from) / (to - from);
  const bars = [];
  for (const span of inRange(lane.spans, range)) {
    const last = bars.at(-1);
    // Spans too close to be seen apart are drawn as one.
    if (last?.value === span.value && share(span.start) - share(last.end) < 0.0005) last.end = span.end;
    else bars.push({ ...span });
  }
  const drawn = bars.map(({ start, end, value }) => {
    const style = { left: percentOf(share(start)), width: percentOf(share(end) - share(start)) };
    if (lane.look === "chance") style.height = percentOf(Number(value));
    const when = city.clock.between(start, Math.min(end, to), end === Infinity, true);
    const title = value === "true" ? when : `${spoken(value)}, ${when}`;
    return make(`i.${lane.byValue ? value : ""}`, { style, title }, lane.written && value);
  });
  const onclick = ({ clientX, currentTarget }) => {
    const box = currentTarget.getBoundingClientRect();
    setTime(from + Math.round(((clientX - box.left) / box.width) * (to - from)));
  };
  const label = lane.further ? null : lane.link ? entityLink(...lane.link) : lane.label;
  return make(
    `div.lane.${lane.further ? "" : "first"}`,
    make("div.label", label),
    make("div.value", lane.value),
    make(`div.track.${lane.look ?? ""}`, { onclick, "aria-hidden": true }, drawn),
  );
}

function intervalTable(lanes, range) {
  const rows = lanes
    .filter((lane) => lane.look !== "chance")
    .flatMap((lane) => inRange(lane.spans, range).map((span) => ({ lane, ...span })))
    .sort((a, b) => a.start - b.start);
  const row = ({ lane, start, end, value }) => [
    lane.link ? `${capital(lane.link[0])} ${city.name(...lane.link)}` : lane.label,
    value === "true" ? (lane.value ?? (lane.look === "noise" ? "discarded" : "yes")) : spoken(value),
    city.clock.between(start, end === Infinity ? start : end, end === Infinity, true),
    duration(Math.min(end, city.until) - start),
  ];
  const listed = view.listing && some("intervals", rows, 25, (it) => table(["What", "Value", "When", "#Length"], it.map(row)));
  const onclick = (event) => (event.preventDefault(), change({ listing: !view.listing }));
  const summary = make("summary", { onclick, "data-key": "listing" }, `The ${count(rows.length, "interval")} as a table`);
  return make("details", view.listing ? { open: "" } : {}, summary, listed);
}

const shellWord = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function explainCommand() {
  const { kind, entity } = view.chosen;
  const fluents = ownLanes(kind, entity).filter((lane) => !lane.fluent.startsWith("report."));
  const holds = (lane) => lane.spans.some((span) => span.start < view.time && view.time <= span.end);
  const fluent = (kind === "place" ? fluents[0] : (fluents.find(holds) ?? fluents[0]))?.fluent;
  if (!fluent) return "";
  const time = new Date(1000 * view.time).toISOString().replace(".000", "");
  const words = [city.folder ?? "DIR", fluent, entity, time];
  const options = words.some((word) => word.startsWith("-")) ? ["--"] : [];
  return ["liffey", "explain", ...options, ...words].map(shellWord).join(" ");
}

function episodeStory(episode) {
  const { start, end, open, congested, intervals, sources, probability } = episode;
  const pieces = intervals > 1 ? `, in ${intervals} intervals` : "";
  const weighed = probability === null ? "" : ` Probability ${chance(probability)}.`;
  const story = `congested for ${duration(congested)}${pieces}.${sources ? ` Reported by ${sources}.` : ""}${weighed} `;
  return make("p", make("b", capital(city.clock.between(start, end, open)), ": "), story, usualTag(episode));
}

export function drawTimeline() {
  if (!view.chosen) {
    fill(byId("timeline-title"), "Timeline");
    return void fill(bodyOf("timeline"), note("Choose a place on the map, or find a place, sensor, bus or line."));
  }
  const { kind, entity } = view.chosen;
  const name = city.name(kind, entity);
  const title = kind === "place" ? name : `${capital(kind.replaceAll("|", " and "))} ${name}`;
  fill(byId("timeline-title"), title, kind === "place" && make("span.soft", name === entity ? "place" : `place ${entity}`));
  const episode = city.ranked.find((each) => each.id === view.chosen.episode);
  const margin = episode ? Math.max(20 * MINUTE, (episode.end - episode.start) / 2) : HOUR;
  const [start, end] = episode ? [episode.start, episode.end] : [view.chosen.around, view.chosen.around];
  const near = [Math.max(city.since, start - margin), Math.min(city.until, end + margin)];
  const range = view.zoomed && near[0] < near[1] ? near : [city.since, Math.max(city.until, city.since + 1)];
  view.range = range;
  const own = ownLanes(kind, entity);
  const related = relatedLanes(kind, entity, range).filter(([, lanes]) => lanes.length);
  const draw = (lanes) => lanes.map((lane) => drawLane(lane, range));
  const most = Math.max(4, bodyOf("timeline").clientWidth / 100);
  fill(
    bodyOf("timeline"),
    make(
      "div.heading",
      episode ? episodeStory(episode) : note("Click a lane to move the map to that time."),
      make(
        "div.switch",
        toggle(episode ? "This episode" : "Two hours", view.zoomed, () => change({ zoomed: true, chosen: { ...view.chosen, around: view.time } })),
        toggle("Whole run", !view.zoomed, () => change({ zoomed: false })),
      ),
    ),
    episode?.start < city.since && note(`Intervals before ${city.clock.at(city.since)} are in intervals.csv only.`),
    make(
      "div.chart",
      own.length ? draw(own) : note("None of the fluents of this run is about it."),
      related.map(([heading, lanes]) => [make("h3", heading), some(heading, lanes, MOST_RELATED, draw)]),
      make("div.axis", { "aria-hidden": true }, axis(city.clock.ticks(...range, most))),
      make("div.over", make("div", { id: "cursor" })),
    ),
    intervalTable([...own, ...related.flatMap(([, lanes]) => lanes)], range),
    own.length > 0 && make("p.command", "For the reason, down to the input rows: ", make("code", { id: "explain" })),
  );
}

export function moveCursor() {
  if (!view.chosen) return;
  const [from, to] = view.range;
  byId("cursor").hidden = view.time < from || view.time > to;
  byId("cursor").style.left = percentOf((view.time - from) / (to - from));
  if (byId("explain")) byId("explain").textContent = explainCommand();
}

function listMatches() {
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const query = plain(byId("find").value.trim());
  const words = query.split(/\s+/);
  const matches = (query ? city.entities() : [])
    .map(([kind, entity]) => ({ kind, entity, name: city.name(kind, entity) }))
    .map((it) => ({ ...it, text: plain(`${it.kind} ${it.entity} ${it.name}`) }))
    .filter(({ text }) => words.every((word) => text.includes(word)));
  const exact = ({ entity, name }) => words.includes(plain(entity)) || query === plain(name);
  matches.sort((a, b) => exact(b) - exact(a) || a.name.length - b.name.length);
  const entries = matches.slice(0, MOST_FOUND).map(({ kind, entity, name }) => {
    const pick = () => (fill(byId("found")), (byId("find").value = ""), choose(kind, entity));
    return make("li", button("", "found", pick, make("span", name), make("span.soft", kind.includes("|") ? "pair" : kind)));
  });
  fill(byId("found"), entries, query && !entries.length && make("li", make("p", "Nothing has that name.")));
}

byId("find").addEventListener("input", listMatches);
byId("find").addEventListener("keydown", ({ key }) => {
  if (key === "Enter") byId("found").querySelector("button")?.click();
  if (key === "ArrowDown") byId("found").querySelector("button")?.focus();
});
