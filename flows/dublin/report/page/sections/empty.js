// Why a list is empty. What the inputs cannot show is never given as an all-clear.

import { present } from "page/elements.js";
import { city } from "page/state.js";
import { count, number } from "page/words.js";

const blind = (what) => city.blind[what] && `These inputs cannot show ${what}, because ${city.blind[what].replace(/\.$/, "")}.`;

/** The likeliest reason why there is no episode, and what to do about it. */
export function whyNoCongestion() {
  const { summary, streams } = city;
  const { reports = 0, unplaced = 0, with_flag: withFlag = 0 } = city.tracks.tally;
  if (summary.rows_read === 0) return ["The inputs had no rows.", "Check their paths with liffey check."];
  if (summary.rows_used === 0) return ["Every row was late or rejected.", "The reasons are below."];
  if (!city.fluents.has("congestion")) {
    return ["Congestion was not asked for.", "Add it to the fluents setting, or take that setting out."];
  }
  const { heard, judged } = city.coverage;
  const unusual = city.stops("unusual").length;
  const counted = [
    `There was data for ${number(heard)} of ${count(city.places.size, "place")}.`,
    unusual > 0 && `Counts do show ${count(unusual, "spell")} of unusual flow: step through them under the map.`,
  ];
  const causes = present([
    reports > 0 && unplaced === reports &&
      `None of the ${count(reports, "bus report")} lay within ${city.radius} m of a place. Check that lon and lat are not swapped, or raise radius.`,
    reports > 0 && !withFlag && city.rules === "paper" &&
      'The buses have no congestion flag, which the paper\'s rules need. With rules = "field" they are judged by their movement.',
    streams.includes("readings") && !city.close.length && `No sensor lies within ${city.radius} m of a place.`,
  ]);
  if (blind("congestion")) return present([blind("congestion"), heard > 0 ? counted : causes]);
  if (!city.fluents.has("report.heard")) return ["No congestion was found.", "This run did not keep where it had data."];
  if (judged) {
    return [
      city.finished ? "No congestion was found." : "No congestion so far.",
      `There was data for ${number(heard)} of ${count(city.places.size, "place")}. It could show congestion at ${number(judged)}, and the rules found it in none.`,
    ];
  }
  if (heard) {
    const why = "A count alone cannot tell a queue from an empty road, and a sensor that is at fault or still learning is not believed.";
    return present(["No place could be judged, so nothing is known of congestion.", why, counted]);
  }
  const otherwise = "No trusted source told anything of one. A bus that is parked or out of service does not count, nor does a faulty sensor.";
  return ["There was no data for any place, so nothing is known of congestion.", ...(causes.length ? causes : [otherwise])];
}

export function whyNoBottlenecks() {
  const { measured, least } = city.bottlenecks;
  if (!measured) return city.ranked.length ? ["The congested places have no position."] : whyNoCongestion();
  return [
    `No stretch was found on which buses lost ${least} minutes or more.`,
    "A road is compared with its own quiet hours in this run, so a run needs some of those. A road that is slow throughout does not show.",
  ];
}

export function whyUnjudged(stream) {
  if (!city.streams.includes(stream)) return `This run had no ${stream === "buses" ? "bus reports" : "sensor readings"}.`;
  if (!city.adaptive) return "With adaptive = false, no source is judged.";
  if (stream === "buses" && city.rules === "paper" && !city.streams.includes("readings")) {
    return "The paper's rules judge a bus only against sensors, and this run had none.";
  }
  return "The fluents setting leaves their faults out.";
}

export const whyNoFaults = () => blind("faults") || "None was found at fault.";

export function whyNothingDiscarded() {
  if (city.discarded) return "Distrusting sources took no congestion away.";
  if (!city.adaptive) return "With adaptive = false, every source is believed.";
  if (!city.report) return "With report = false, what was discarded is not kept.";
  if (!city.fluents.has("congestion")) return "Congestion was not asked for.";
  return "Nothing was discarded: these rules had no second source to judge the first by.";
}

export function whyNoPunctuality() {
  if (blind("punctuality")) return blind("punctuality");
  if (!city.streams.includes("buses")) return "This run had no bus reports.";
  if (!city.report) return "With report = false, which bus ran on which line is not kept.";
  if (!city.lines) return "The fluents setting leaves punctuality out.";
  if (!city.fluent("punctuality").size) return "No bus reported a delay that could be used.";
  return "No bus that reported a delay named its line.";
}

export function whyNoProfile() {
  if (!city.streams.includes("buses")) return "This run had no bus reports.";
  if (!city.bottlenecks.measured) return "This run kept no speeds. That needs report = true, congestion among the fluents, and buses that move.";
  return "No bus that named its line made a journey of five minutes or more.";
}
