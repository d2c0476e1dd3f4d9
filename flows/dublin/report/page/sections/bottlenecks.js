// Where the most time is lost: the rows of bottlenecks.csv.

import { bodyOf, button, byId, fill, leftOut, make, meter, note, reveal, some, table } from "page/elements.js";
import { whyNoBottlenecks } from "page/sections/empty.js";
import { change, city, view } from "page/state.js";
import { count, duration, MINUTE, number } from "page/words.js";

const RECURRENCES = { new: ["new", "worse"], recurring: ["recurring", "slow"], occasional: ["occasional", ""], unknown: ["no baseline yet", ""] };

/** Shows it on the map, at the time of the worst episode on it if there is one. */
export function chooseBottleneck(row) {
  const worst = city.ranked.find((episode) => row.at.includes(episode.place) && episode.start >= city.since);
  const { entity = row.at[0], time = view.time } = worst ? city.stopAt(worst) : {};
  const chosen = entity === undefined ? view.chosen : { kind: "place", entity };
  change({ bottleneck: row, chosen, time, from: time - view.span / 2, following: view.following && !worst, line: row.lines?.split(", ")[0] ?? view.line });
  reveal(byId("atlas"));
}

export function drawBottlenecks() {
  const { rows, minutes } = city.bottlenecks;
  if (!rows.length) return void fill(bodyOf("bottlenecks"), note(whyNoBottlenecks().join(" ")));
  const columns = [
    ["#", (row) => make("span.badge", number(row.rank))],
    ["Where", (row) => button("link", "where", () => chooseBottleneck(row), row.name)],
    minutes > 0 && ["#Bus-minutes lost", (row) => row.bus_minutes_lost !== null && [number(Math.round(row.bus_minutes_lost)), meter(row.bus_minutes_lost / rows[0].bus_minutes_lost, "late")]],
    minutes > 0 && ["#km/h (clear)", (row) => row.speed_kmh !== null && `${Math.round(row.speed_kmh)} (${Math.round(row.uncongested_kmh)})`],
    ["#Congested", (row) => duration(MINUTE * row.congested_minutes)],
    ["#Days", (row) => number(row.days)],
    ["Usual hours", (row) => row.usual_hours.split(", ").map((hours, index) => [index > 0 && ", ", make("span.whole", hours.replace("-", "–"))])],
    minutes > 0 && ["Lines", (row) => make("span.lines", row.lines)],
    ["Is it new?", (row) => make(`span.tag.${RECURRENCES[row.recurrence][1]}`, { title: `From ${count(row.days_compared, "similar day")}` }, RECURRENCES[row.recurrence][0])],
  ].filter(Boolean);
  const draw = (shown) => table(columns.map(([heading]) => heading), shown, (row) => columns.map(([, cell]) => cell(row)), (row) => row.name);
  fill(bodyOf("bottlenecks"), some("bottlenecks", rows, 5, draw), leftOut(city.bottlenecks, "bottlenecks"));
}
