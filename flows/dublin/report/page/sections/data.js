// What became of the input, and how the page was made of it.

import { bodyOf, fill, make, note, present, some, table } from "page/elements.js";
import { city } from "page/state.js";
import { count, duration, number, percent } from "page/words.js";

function evidenceFacts() {
  const { reports = 0, unplaced = 0, flagged = 0, flagged_unplaced: lost = 0 } = city.tracks.tally;
  const stray = city.sensors.size - city.placesBy.size;
  const flags = flagged > 0 ? `, as did ${percent(lost / flagged)} of the ${number(flagged)} that were flagged as congested` : "";
  const { heard, judged } = city.coverage;
  return [
    reports > 0 && !city.gridded &&
      `${percent(unplaced / reports)} of the ${count(reports, "bus report")} lay near no place (over ${city.radius} m away)${flags}. There can be no episode there, though there can be a bottleneck.`,
    city.gridded && `No places were given, so each ${2 * city.radius} m cell of a grid is one, and no evidence lies outside them.`,
    city.sensors.size > 0 && (stray ? `${number(stray)} of ${count(city.sensors.size, "sensor")} lay near no place.` : "Every sensor lay near a place."),
    city.fluents.has("report.heard") && city.places.size > 0 &&
      `There was data for ${number(heard)} of ${count(city.places.size, "place")}, and at ${judged ? `${number(judged)} it could` : "none could it"} show congestion. A place is clear only while a trusted source says so.`,
  ];
}

function methodFacts() {
  const { count: episodes, gap } = city.episodes;
  const earlier = city.baseline.spans.map((span) => [...new Set(span.map(city.clock.longDate))].join(" to "));
  return [
    !city.streams.includes("buses") && "Streets are drawn from the buses' tracks, and this run had none. The online map shows them.",
    city.bottlenecks.measured && "Time lost is what buses took over a stretch during its jams, less what they take there in its quiet hours. It is measured from their positions, apart from the episodes.",
    episodes > 0 && `An episode joins a place's congestion across gaps of up to ${duration(gap)}. What is usual comes from the same hours of at least two other weekdays, Saturdays or Sundays.`,
    earlier.length > 0 && `The baseline adds the results of ${earlier.join(", and ")}.`,
    episodes > city.ranked.length && `The worst ${number(city.ranked.length)} of ${number(episodes)} episodes are listed, and episodes.csv has them all.`,
    episodes > 0 && !city.fluents.has("report.probability") && city.report && "This policy does not weigh evidence, so episodes have no probability.",
  ];
}

function droppedFrom({ table: fixed, source, count: rows, reasons }) {
  const row = ({ count: size, reason, line, text }) => [number(size), reason, [make("span.soft", `line ${line} `), make("code", text)]];
  const name = fixed ? `${source}, as a list of sensors or places` : source;
  return make(
    "div.file",
    { "data-key": name },
    make("h3", `${name}: `, make("span.total", count(rows, "row"))),
    some(`dropped ${name}`, reasons, 8, (shown) => table(["#Rows", "Reason", "First example"], shown, row)),
  );
}

export function drawData() {
  const { summary, dropped } = city;
  const total = (files) => files.reduce((sum, file) => sum + file.count, 0);
  const [all, fixed] = [total(dropped), total(dropped.filter((file) => file.table))];
  const rows = summary.rows_read !== null &&
    `${count(summary.rows_read, "row")} read${city.finished ? "" : " so far"}: ${number(summary.rows_used)} used, ${number(summary.rows_late)} late, ${number(summary.rows_rejected)} rejected.${fixed ? ` ${number(fixed)} more were left out of the lists of sensors and places.` : ""}`;
  const split = fixed ? `: ${number(all - fixed)} of those read, and ${number(fixed)} of the lists of sensors and places` : "";
  fill(
    bodyOf("data"),
    make("ul.facts", present([rows, evidenceFacts(), summary.notes.filter((text) => !city.doubts.includes(text)), methodFacts()]).map((fact) => make("li", fact))),
    all > 0 && [
      make("h3", "Rows that were late or rejected"),
      note(`${count(all, "row")} in all${split}. Each reason is shown by its first example, and all are in rejected.csv.`),
      some("files", dropped, 6, (files) => files.map(droppedFrom)),
    ],
  );
}
