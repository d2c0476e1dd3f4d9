// What to mend, as in equipment.csv, and what the faults would have claimed.

import { bodyOf, entityLink, fill, leftOut, make, note, some, table } from "page/elements.js";
import { whyNoFaults, whyNothingDiscarded, whyUnjudged } from "page/sections/empty.js";
import { city } from "page/state.js";
import { capital, count, duration, number } from "page/words.js";

function workList(kind, heading, stream) {
  const found = city.equipment[kind];
  if (!found?.count) return make(`div.list-${kind}`, make("h3", heading), note(found ? whyNoFaults() : whyUnjudged(stream)));
  const columns = [
    [capital(kind), (row) => make("span.whole", entityLink(kind, row.id, Math.ceil((row.start + row.end) / 2)))],
    kind === "sensor" && ["Where", (row) => row.name],
    ["Fault", (row) => [make("b", row.fault), row.other_faults && `; also ${row.other_faults}`]],
    ["Since", (row) => make("span.whole", city.clock.dated(row.start))],
    ["Status", (row) => make(row.ongoing ? "span.tag.worse" : "span.tag", row.ongoing ? "ongoing" : "cleared")],
    ["#Spells", (row) => number(row.spells)],
    ["#In all", (row) => duration(row.length)],
    ["Evidence", (row) => make("span.evidence", row.evidence)],
  ].filter(Boolean);
  const draw = (rows) => table(columns.map(([text]) => text), rows, (row) => columns.map(([, cell]) => cell(row)), (row) => row.id);
  return make(
    `div.list-${kind}`,
    make("h3", heading, make("span.soft", ` ${number(found.ongoing)} ongoing, ${number(found.count - found.ongoing)} cleared`)),
    some(stream, found.rows, 5, draw),
    leftOut(found, heading.toLowerCase()),
  );
}

export function drawEquipment() {
  fill(bodyOf("faults"), workList("sensor", "Sensors", "readings"), workList("bus", "Buses", "buses"));
}

export function drawDiscarded() {
  const found = city.discarded;
  if (!found?.count) return void fill(bodyOf("discarded"), note(whyNothingDiscarded()));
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
    note(`Sources that were at fault claimed ${duration(found.seconds)} of congestion at ${count(found.count, "place")} that is not in the result.`),
    some("discarded", found.rows, 5, (rows) => table(["Place", "Claimed by", "#For"], rows, row, (it) => it.entity)),
    leftOut(found, "places"),
  );
}
