// The headline and the ranked episodes, or why there are none.

import { bodyOf, button, byId, fill, make, percentOf, present, some } from "page/elements.js";
import { change, choose, city, view } from "page/state.js";
import { capital, chance, count, duration, number, percent, spoken, USUAL, usualText } from "page/words.js";

export function drawHeadline() {
  const { clock, first, until, summary, episodes, faults, lines } = city;
  const empty = summary?.rows_used === 0;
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
  const figures = [
    episodes.count > 0 && [
      [number(episodes.count), `${episodes.count === 1 ? "episode" : "episodes"} at ${count(episodes.places, "place")}`],
      [duration(episodes.seconds), "congested in all"],
    ],
    [faults.sensor && [number(faults.sensor.count), `${faults.sensor.count === 1 ? "sensor" : "sensors"} to check`]],
    [faults.bus && [number(faults.bus.count), `${faults.bus.count === 1 ? "bus" : "buses"} to check`]],
    lines?.count > 0 && [[percent(total("punctual") / total("seconds")), "punctual"]],
  ];
  const shown = empty ? [] : figures.filter(Boolean).flat().filter(Boolean);
  fill(byId("figures"), shown.map(([value, label]) => make("div", make("dt", label), make("dd", value))));
  fill(byId("notices"), present(notices()).map((text) => make("p.notice", text)));
}

function notices() {
  const cut = `the map, timelines, faults and punctuality are from ${city.clock.at(city.since)} on`;
  if (city.summary?.rows_used === 0) return [whyEmpty().join(" ")];
  return [
    city.since > city.first &&
      (city.live
        ? `This run is long, so the page keeps only what is recent: ${cut}, as are the episodes.`
        : `This run is long, so it is summarised: ${cut}. The episodes cover all of it.`),
    !city.report &&
      "This run had report = false, so it kept no streets, coverage, probabilities, lines or discarded evidence for this page. Run it with report = true for those.",
  ];
}

/** The likeliest reason why there is no episode, and what to do about it. */
function whyEmpty() {
  const { summary, streams } = city;
  const { reports = 0, unplaced = 0, with_flag: withFlag = 0 } = city.tracks.tally;
  if (summary?.rows_read === 0) return ["The inputs had no rows.", "Check their paths with liffey check."];
  if (summary?.rows_used === 0) return ["Every row was late or rejected.", "The reasons are below."];
  if (!city.fluents.has("congestion")) {
    return ["Congestion was not asked for.", "Add it to the fluents setting, or take that setting out."];
  }
  if (!city.fluents.has("report.heard")) return ["No congestion was found."];
  const heard = city.fluent("report.heard").ranges.size;
  if (heard) {
    return [
      city.live ? "No congestion so far." : "No congestion was found.",
      `There was data for ${number(heard)} of ${count(city.places.size, "place")}, and the rules found it in none.`,
    ];
  }
  const causes = [
    reports > 0 && unplaced === reports &&
      `None of the ${count(reports, "bus report")} lay within ${city.radius} m of a place. Check that lon and lat are not swapped, or raise radius.`,
    reports > 0 && !withFlag && city.rules === "paper" &&
      'The buses have no congestion flag, which the paper\'s rules need. With rules = "field" they are judged by their movement.',
    streams.includes("readings") && !city.close.length && `No sensor lies within ${city.radius} m of a place.`,
  ];
  const known = present(causes);
  return ["There was no data for any place, so nothing is known of congestion.", known.length ? known : "No trusted source told anything of one. A bus that is parked or out of service does not count, nor does a faulty sensor."];
}

export const usualTag = ({ usual }) => make(`span.tag.${USUAL.get(usual)}`, usualText(usual));

function episodeEntry(episode) {
  const { id, rank, place, start, end, open, congested, probability, sources } = episode;
  const share = (seconds) => percentOf(seconds / (city.until - city.first || 1));
  const facts = [city.clock.between(start, end, open), sources, probability !== null && `${chance(probability)} likely`];
  const entry = button(
    `episode.${USUAL.get(episode.usual)}`,
    id,
    () => choose("place", place, { episode: id, time: city.heartOf(episode) }),
    make("span.rank", number(rank)),
    make("span.name", city.name("place", place)),
    make("span.length", duration(congested)),
    make("span.soft", present(facts).join(" · ")),
    make("span.when", make("i", { style: { left: share(start - city.first), width: share(end - start) } })),
    usualTag(episode),
  );
  entry.setAttribute("aria-current", id === view.chosen?.episode);
  return make("li", entry);
}

export function drawEpisodes() {
  const of = (usual) => city.ranked.filter((episode) => !usual || episode.usual === usual);
  const kinds = ["", ...USUAL.keys()].filter((usual) => of(usual).length || usual === view.usual);
  const option = (usual) => new Option(`${usual ? capital(usualText(usual)) : "All"} (${number(of(usual).length)})`, usual);
  // Replacing the options would close the list under a reader who has it open.
  if (document.activeElement !== byId("usual")) fill(byId("usual"), kinds.map(option)).value = view.usual;
  byId("usual").hidden = !city.ranked.length;
  const list = (episodes) => make("ol", episodes.map(episodeEntry));
  const why = () => make("div.empty", present(whyEmpty()).map((text, index) => make("p", index ? text : make("b", text))));
  const [body, scrolled] = [bodyOf("episodes"), bodyOf("episodes").scrollTop];
  fill(body, city.ranked.length ? some("episodes", of(view.usual), 20, list) : why()).scrollTop = scrolled;
}

byId("usual").addEventListener("change", ({ target }) => change({ usual: target.value }));
