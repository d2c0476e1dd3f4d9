// How the lines ran: the latest and the earliest apart, then every line by the hour.

import { bodyOf, fill, make, meter, note, some, table, toggle } from "page/elements.js";
import { entityLink, leftOut } from "page/sections/tables.js";
import { change, city, view } from "page/state.js";
import { capital, count, DAY, duration, HOUR, number, percent } from "page/words.js";

const LEAST_RANKED_SECONDS = HOUR;
const TONES = { late: "217 72 15", early: "26 99 148" };

const busHours = (seconds) => (seconds < 10 * HOUR ? (seconds / HOUR).toFixed(1) : number(Math.round(seconds / HOUR)));

function ranking(state, heading) {
  const enough = city.lines.rows.filter((line) => line.seconds >= LEAST_RANKED_SECONDS);
  const share = (line) => line[state] / line.seconds;
  const lines = (enough.length ? enough : city.lines.rows).filter(share).sort((a, b) => share(b) - share(a));
  const row = (line) => [entityLink("line", line.line), [percent(share(line)), meter(share(line), state)], number(line.buses), busHours(line.seconds)];
  const draw = (rows) => table(["Line", `#Time ${state}`, "#Buses", "#Bus-hours"], rows.map(row));
  return make(`div.ranking-${state}`, make("h3", heading), lines.length ? some(state, lines, 6, draw) : note(`No line ran ${state}.`));
}

function hourCell(line, hour) {
  const found = line.hours.find((each) => each[0] === hour);
  const seconds = found ? found[1] + found[2] + found[3] : 0;
  if (!seconds) return make("td");
  const [, early, , late, buses] = found;
  const share = (view.lateness === "late" ? late : early) / seconds;
  const title = `${percent(late / seconds)} late, ${percent(early / seconds)} early; ${count(buses, "bus", "buses")}, ${duration(seconds)}`;
  const style = share < 0.005 ? {} : { background: `rgb(${TONES[view.lateness]} / ${0.06 + 0.56 * share})` };
  return make(style.background ? "td" : "td.none", { title, style }, Math.round(100 * share), make("small", `(${buses})`));
}

function hourTable(lines) {
  const used = new Set(city.lines.rows.flatMap((line) => line.hours.map(([hour]) => hour)));
  const first = city.until - city.since < DAY ? Math.floor(city.clock.sinceMidnight(city.since) / HOUR) : 0;
  const day = Array.from({ length: 24 }, (_, index) => (first + index) % 24);
  const hours = day.slice(day.findIndex((it) => used.has(it)), day.findLastIndex((it) => used.has(it)) + 1);
  const head = make("tr", make("th", "Line"), hours.map((hour) => make("th", `${String(hour).padStart(2, "0")}:00`)));
  const row = (line) => make("tr", make("th", { scope: "row" }, entityLink("line", line.line)), hours.map((hour) => hourCell(line, hour)));
  return make("div.scroll", make("table.hours", make("thead", head), make("tbody", lines.map(row))));
}

function whyNoPunctuality() {
  if (!city.streams.includes("buses")) return "This run had no bus reports.";
  if (!city.report) return "With report = false, which bus ran on which line is not kept.";
  if (!city.lines) return "The fluents setting leaves punctuality out.";
  if (!city.fluent("punctuality").size) return "No bus reported a delay that could be used.";
  return "No bus that reported a delay named its line.";
}

export function drawPunctuality() {
  if (!city.lines?.count) return void fill(bodyOf("punctuality"), note(whyNoPunctuality()));
  const choice = (state) => toggle(capital(state), view.lateness === state, () => change({ lateness: state }));
  const small = city.lines.rows.filter((line) => line.seconds < LEAST_RANKED_SECONDS).length;
  fill(
    bodyOf("punctuality"),
    note(
      `Shares of the time that buses spent on each line. Late is ${duration(city.late)} or more behind the timetable, and early is over ${duration(-city.early)} ahead.`,
      small > 0 && small < city.lines.rows.length && ` Not ranked, with under one bus-hour: ${count(small, "line")}.`,
    ),
    make("div.pair", ranking("late", "Most often late"), ranking("early", "Most often early")),
    make("div.heading", make("h3", "By line and hour"), make("div.switch", choice("late"), choice("early"))),
    note(`Per cent of the time ${view.lateness}, with the number of buses in brackets. The busiest lines come first.`, make("span.narrow", " Scroll sideways for later hours.")),
    some("hours", city.lines.rows, 12, hourTable),
    leftOut(city.lines, "lines"),
  );
}
