// How the lines ran: by the buses' time, by their calls at stops, and by the gaps between them.

import { bodyOf, entityLink, fill, leftOut, make, meter, note, some, table, toggle } from "page/elements.js";
import { whyNoPunctuality } from "page/sections/empty.js";
import { change, city, view } from "page/state.js";
import { capital, count, duration, HOUR, hourName, hoursInUse, number, percent } from "page/words.js";

const TONES = { late: "217 72 15", early: "26 99 148", missed: "217 72 15" };
/** Too little is not ranked: the seconds or calls that a line needs, and that one of its hours does. */
const LEAST = { seconds: [HOUR, HOUR / 4], visits: [20, 5] };

const total = (it) => it.early + it.punctual + it.late;
const share = (it, state) => (state === "missed" ? it.early + it.late : it[state]) / total(it);
const hoursOf = (line) => line.hours.map(([hour, early, punctual, late, buses]) => ({ hour, early, punctual, late, buses })).filter(total);
const busHours = (seconds) => (seconds < 10 * HOUR ? (seconds / HOUR).toFixed(1) : number(Math.round(seconds / HOUR)));

/** The worst first, but those with too little last. */
const ranked = (rows, state, least) =>
  [...rows].sort((a, b) => (total(b) >= least) - (total(a) >= least) || share(b, state) - share(a, state));

/** A grid of lines by hour, the worst line first. Its worst hour is named, however far to the right. */
function hourGrid(name, lines, state, unit) {
  const hoursShown = (shown) => hoursInUse(shown.flatMap((line) => line.hours.map(([hour]) => hour)));
  const cell = (found, worst) => {
    if (!found) return make("td");
    const part = share(found, state);
    const size = unit === "visits" ? count(total(found), "call") : `${count(found.buses, "bus", "buses")}, ${duration(total(found))}`;
    const title = `${percent(share(found, "punctual"))} on time, ${percent(share(found, "late"))} late, ${percent(share(found, "early"))} early; ${size}`;
    const style = part < 0.005 ? {} : { background: `rgb(${TONES[state]} / ${(0.06 + 0.56 * part).toFixed(2)})` };
    const look = found === worst ? "worst" : part < 0.005 ? "none" : "";
    return make(`td.hour.${look}`, { title, style }, Math.round(100 * (state === "missed" ? 1 - part : part)));
  };
  const row = (line, hours) => {
    const own = hoursOf(line);
    const worst = ranked(own, state, LEAST[unit][1]).find((it) => share(it, state) > 0);
    return make(
      "tr",
      { "data-key": line.line },
      make("th", { scope: "row" }, entityLink("line", line.line)),
      make("td.fact", percent(share(line, "punctual"))),
      make("td.fact", worst && hourName(worst.hour)),
      hours.map((hour) => cell(own.find((it) => it.hour === hour), worst)),
    );
  };
  const draw = (rows) => {
    const hours = hoursShown(rows);
    const head = make("tr", ["Line", "On time", "Worst hour", ...hours.map((hour) => hourName(hour).slice(0, 2))].map((text) => make("th", text)));
    return make("div.scroll", make("table.hours", make("thead", head), make("tbody", rows.map((line) => row(line, hours)))));
  };
  return make(`div.grid-${name}`, some(name, ranked(lines, state, LEAST[unit][0]), 12, draw));
}

function ranking(state, heading) {
  const enough = city.lines.rows.filter((line) => line.seconds >= LEAST.seconds[0]);
  const lines = ranked(enough.length ? enough : city.lines.rows, state, 0).filter((line) => line[state]);
  const row = (line) => [entityLink("line", line.line), [percent(share(line, state)), meter(share(line, state), state)], percent(share(line, "punctual")), number(line.buses), busHours(line.seconds)];
  const draw = (rows) => table(["Line", `#Time ${state}`, "#On time", "#Buses", "#Bus-hours"], rows, row, (line) => line.line);
  return make(`div.ranking-${state}`, make("h3", heading), lines.length ? some(state, lines, 6, draw) : note(`No line ran ${state}.`));
}

function byTime() {
  const choice = (state) => toggle(capital(state), view.lateness === state, () => change({ lateness: state }));
  const small = city.lines.rows.filter((line) => line.seconds < LEAST.seconds[0]).length;
  return [
    note("Shares of the time that buses spent on each line.", small > 0 && small < city.lines.rows.length && ` Not ranked, with under one bus-hour: ${count(small, "line")}.`),
    make("div.pair", ranking("late", "Most often late"), ranking("early", "Most often early")),
    make("div.heading", make("h3", "By line and hour"), make("div.switch", choice("late"), choice("early"))),
    note(`Per cent of the time ${view.lateness}. The worst lines come first, and each one's worst hour is outlined.`),
    hourGrid("hours", city.lines.rows, view.lateness, "seconds"),
    leftOut(city.lines, "lines"),
  ];
}

function atStops({ lines, stops }) {
  const row = (stop) => [[stop.name ?? stop.stop, stop.name && make("span.soft", ` ${stop.stop}`)], ...["punctual", "late", "early"].map((state) => percent(share(stop, state))), number(total(stop))];
  const draw = (rows) => table(["Stop", "#On time", "#Late", "#Early", "#Calls"], rows, row, (stop) => stop.stop);
  return make(
    "div.visits",
    make("h3", "On time at stops, by line and hour"),
    note("Per cent of calls that were on time, by the hour at which they were due. The worst lines come first."),
    hourGrid("visits", lines.rows, "missed", "visits"),
    make("h3", "Stops, the least often on time first"),
    note(`Those with under ${LEAST.visits[0]} calls come last.`),
    some("stops", ranked(stops.rows, "missed", LEAST.visits[0]), 6, draw),
    leftOut(stops, "stops"),
  );
}

function headways(found) {
  const spells = (it, name) => (it[`${name}_spells`] ? `${duration(it[name])}, in ${count(it[`${name}_spells`], "spell")}` : "none");
  const row = (it) => [entityLink("line|direction", it.entity), spells(it, "bunching"), spells(it, "headway_gap")];
  const draw = (rows) => table(["Line and direction", "#Bunched", "#With a long gap"], rows, row, (it) => it.entity);
  return make("div.headways", make("h3", "Bunching and gaps"), found.count ? some("headways", found.rows, 6, draw) : note("None was found."));
}

export function drawPunctuality() {
  const any = city.lines?.count > 0 || city.visits;
  fill(
    bodyOf("punctuality"),
    note(any ? `On time is from ${duration(Math.abs(city.early))} ${city.early > 0 ? "behind" : "ahead of"} the timetable to under ${duration(city.late)} behind it.` : whyNoPunctuality()),
    city.lines?.count > 0 && byTime(),
    city.visits && atStops(city.visits),
    city.headways && headways(city.headways),
  );
}
