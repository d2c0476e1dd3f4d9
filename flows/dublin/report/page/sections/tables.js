// What to mend, what was discarded, and what became of the input.

import { bodyOf, button, fill, make, meter, note, present, some, table } from "page/elements.js";
import { summed } from "page/model.js";
import { choose, city } from "page/state.js";
import { capital, count, duration, FAULTS, number, percent, spoken } from "page/words.js";

export const entityLink = (kind, entity, time) =>
  button("link", `${kind} ${entity}`, () => choose(kind, entity, { time }), city.name(kind, entity));

export const leftOut = ({ count, rows }, what) =>
  count > rows.length && note(`Only the first ${number(rows.length)} of ${number(count)} ${what} are on this page.`);

function whyUnjudged(stream) {
  if (!city.streams.includes(stream)) return `This run had no ${stream === "buses" ? "bus reports" : "sensor readings"}.`;
  if (!city.adaptive) return "With adaptive = false, no source is judged.";
  if (stream === "buses" && city.rules === "paper" && !city.streams.includes("readings")) {
    return "The paper's rules judge a bus only against sensors, and this run had none.";
  }
  return "The fluents setting leaves their faults out.";
}

function faultTable(kind, heading, stream) {
  const found = city.faults[kind];
  if (!found) return [make("h3", heading), note(whyUnjudged(stream))];
  if (!found.count) return [make("h3", heading), note("None was found at fault.")];
  const fault = (value) => make("span.tag", FAULTS.get(value === "true" ? found.fluent : value) ?? spoken(value));
  const row = ({ entity, kinds, open, seconds, at }) => [
    entityLink(kind, entity, at),
    kinds.map(fault),
    open ? (city.live ? "still at fault" : "at fault") : make("span.soft", "cleared"),
    [duration(seconds), meter(seconds / found.rows[0].seconds)],
  ];
  const headings = [capital(kind), "Fault", city.live ? "Now" : "At the end", "#For"];
  return [make("h3", heading), some(stream, found.rows, 6, (rows) => table(headings, rows.map(row))), leftOut(found, heading.toLowerCase())];
}

export function drawFaults() {
  fill(bodyOf("faults"), faultTable("sensor", "Sensors", "readings"), faultTable("bus", "Buses", "buses"));
}

function whyNothingDiscarded() {
  if (!city.adaptive) return "With adaptive = false, every source is believed.";
  if (!city.report) return "With report = false, what was discarded is not kept.";
  if (!city.fluents.has("congestion")) return "Congestion was not asked for.";
  return "Nothing was discarded: these rules had no second source to judge the first by.";
}

export function drawDiscarded() {
  const found = city.discarded;
  if (!found) return void fill(bodyOf("discarded"), note(whyNothingDiscarded()));
  if (!found.count) return void fill(bodyOf("discarded"), note("Distrusting sources took no congestion away."));
  const row = ({ entity, seconds, sources, blamed, at }) => [
    entityLink("place", entity, at),
    [
      sources.slice(0, 3).map(([kind, source], index) => [index > 0 && ", ", make("span.soft", `${kind} `), entityLink(kind, source, at)]),
      blamed > 3 && make("span.soft", ` and ${blamed - 3} more`),
    ],
    duration(seconds),
  ];
  fill(
    bodyOf("discarded"),
    note(`What adaptation changed: sources that were not trusted claimed ${duration(found.seconds)} of congestion at ${count(found.count, "place")} that is not in the result.`),
    some("discarded", found.rows, 10, (rows) => table(["Place", "Claimed by", "#For"], rows.map(row))),
    leftOut(found, "places"),
  );
}

function evidenceFacts() {
  const { reports = 0, unplaced = 0, flagged = 0, flagged_unplaced: lost = 0 } = city.tracks.tally;
  const stray = city.sensors.size - city.placesBy.size;
  const flags = flagged > 0 ? `, as did ${percent(lost / flagged)} of the ${number(flagged)} that were flagged as congested` : "";
  return [
    reports > 0 && !city.gridded &&
      `${percent(unplaced / reports)} of the ${count(reports, "bus report")} lay near no place (over ${city.radius} m away)${flags}. Congestion there cannot be seen.`,
    city.gridded && `No places were given, so each ${2 * city.radius} m cell of a grid is one, and no evidence lies outside them.`,
    city.sensors.size > 0 && (stray ? `${number(stray)} of ${count(city.sensors.size, "sensor")} lay near no place.` : "Every sensor lay near a place."),
    city.fluents.has("report.heard") && city.places.size > 0 &&
      `There was data for ${number(city.fluent("report.heard").ranges.size)} of ${count(city.places.size, "place")}. A place is clear only while a trusted source has lately spoken of it.`,
  ];
}

function summarisedFacts() {
  const [cells, size] = [summed(city.tracks.cells), 2 ** city.tracks.level];
  const metres = 40075016 / size / Math.cosh(Math.PI * (1 - (2 * cells[cells.length >> 1]) / size ** 2));
  const { count: episodes, gap } = city.episodes;
  return [
    !city.streams.includes("buses") && "Streets are drawn from the buses' tracks, and this run had none. The online map shows them.",
    cells.length > 0 && `The streets summarise the bus reports as counts in ${count(cells.length, "cell")} of about ${Math.round(metres)} m.`,
    episodes > 0 && `An episode joins a place's congestion across gaps of up to ${duration(gap)}. It is compared with the place's other half hours that had data: "always slow" if half of those had congestion too, and "usual at this time" if the same time on other days did.`,
    episodes > city.ranked.length && `The worst ${number(city.ranked.length)} of ${number(episodes)} episodes are listed, and episodes.csv has them all.`,
    episodes > 0 && !city.fluents.has("report.probability") && city.report && "This policy does not weigh evidence, so episodes have no probability.",
  ];
}

export function drawData() {
  const { summary, dropped } = city;
  const rows = summary && `${count(summary.rows_read, "row")} read: ${number(summary.rows_used)} used, ${number(summary.rows_late)} late, ${number(summary.rows_rejected)} rejected.`;
  const facts = present([rows, evidenceFacts(), summary?.notes ?? [], summarisedFacts()]);
  const row = ({ count: size, reason, source, line, text }) => [
    number(size),
    reason,
    [make("span.soft", `${source}, line ${line} `), make("code", text)],
  ];
  fill(
    bodyOf("data"),
    make("ul.facts", facts.map((fact) => make("li", fact))),
    dropped.length > 0 && [
      make("h3", "Rows that were late or rejected"),
      note("Each is shown by its first example. All are in rejected.csv."),
      some("dropped", dropped, 8, (some) => table(["#Rows", "Reason", "First example"], some.map(row))),
    ],
  );
}
