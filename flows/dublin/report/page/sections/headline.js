// The dates, the main figures, and what the reader must know before believing them.

import { byId, fill, make, present } from "page/elements.js";
import { whyNoCongestion } from "page/sections/empty.js";
import { city } from "page/state.js";
import { count, duration, number, percent, spoken } from "page/words.js";

export function drawHeadline() {
  const { clock, first, until, summary, episodes, bottlenecks, equipment, lines } = city;
  const empty = summary.rows_used === 0;
  const dates = clock.oneDay ? clock.fullDate(first) : `${clock.longDate(first)} to ${clock.longDate(until)}`;
  document.title = `${empty ? "No data" : dates} · Liffey`;
  fill(byId("title"), empty ? "No data" : dates);
  const parts = [
    !empty && `${clock.time(first)} to ${clock.time(until)}, ${clock.zone === "UTC" ? "UTC" : `${spoken(clock.zone)} time`}`,
    !empty && count(city.places.size, city.gridded ? "grid cell" : "place"),
    `${city.rules} rules${city.adaptive ? "" : ", not adaptive"}`,
  ];
  fill(byId("subtitle"), present(parts).join(" · "));
  const total = (state) => lines.rows.reduce((sum, line) => sum + line[state], 0);
  const toCheck = (found, one, many) => found && [number(found.count), `${found.count === 1 ? one : many} to check`];
  const figures = [
    bottlenecks.minutes > 0 && [number(bottlenecks.minutes), "bus-minutes lost"],
    episodes.count > 0 && [number(episodes.count), `${episodes.count === 1 ? "episode" : "episodes"} at ${count(episodes.places, "place")}`],
    episodes.count > 0 && [duration(episodes.seconds), "congested in all"],
    !city.blind.faults && toCheck(equipment.sensor, "sensor", "sensors"),
    !city.blind.faults && toCheck(equipment.bus, "bus", "buses"),
    lines?.count > 0 && [percent(total("punctual") / total("seconds")), "punctual"],
  ];
  const shown = empty ? [] : figures.filter(Boolean);
  fill(byId("figures"), shown.map(([value, label]) => make("div", make("dt", label), make("dd", value))));
  fill(
    byId("notices"),
    city.doubts.map((text) => make("p.doubt.notice", make("b", "Check the input. "), text)),
    present(notices()).map((text) => make("p.notice", text)),
  );
}

function notices() {
  const { clock, first, since, detailed, baseline } = city;
  if (city.summary.rows_used === 0) return [whyNoCongestion().join(" ")];
  const cut = `${city.live ? "Punctuality, which" : "Which"} places were clear, what was discarded, and some lanes of the timelines are from ${clock.at(detailed)} on.`;
  return [
    !city.finished && !city.live && `This run has not finished. These are its results up to ${clock.at(city.until)}, and the latest may be revised.`,
    detailed > first && `This run is long, so the page holds only part of it. ${cut}`,
    since > first && (city.live ? `So are the episodes and the equipment, from ${clock.at(since)} on.` : `The map begins at ${clock.at(since)}. Bottlenecks, episodes and equipment cover the whole run.`),
    baseline.missing.length > 0 && `The baseline ${baseline.missing.join(", ")} could not be opened, so nothing is compared with it.`,
    !city.report && "This run had report = false, so it kept no streets, speeds, coverage, probabilities, lines or discarded evidence for this page. Run it with report = true for those.",
  ];
}
