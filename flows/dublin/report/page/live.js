// Following a server, and saying in a bar that stays in view whether what it shows is current.

import { button, byId, fill, make } from "page/elements.js";
import { city, on, setTime, view } from "page/state.js";
import { duration } from "page/words.js";

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 10_000;
/** A running job beats each second. */
const SILENT_SECONDS = 6;
const QUIET_SECONDS = 300;

const health = { trouble: null, silence: 0, until: null, advanced: 0 };

function warning() {
  const shown = city ? ` This page shows results up to ${city.clock.at(city.until)} only.` : "";
  if (health.trouble) return health.trouble + shown;
  if (!city?.live || health.silence < SILENT_SECONDS) return "";
  return `The job has stopped: it was last alive ${duration(health.silence)} ago.${shown}`;
}

function drawStatus() {
  const [warned, live] = [warning(), Boolean(city?.live)];
  const quiet = (Date.now() - health.advanced) / 1000;
  const waiting = quiet > QUIET_SECONDS && ` The job is running, but has had no newer row for ${duration(quiet)}.`;
  fill(byId("status"), !warned && live && [make("b", "● Live"), " Recent results may be revised.", waiting]);
  fill(byId("warning"), warned);
  fill(byId("now"), live && !view.following && button("plain", "now", () => setTime(city.until), "Back to now"));
  byId("bar").hidden = !warned && !live;
  byId("bar").classList.toggle("warned", Boolean(warned));
}

export async function follow(load, tag) {
  const slow = setTimeout(() => ((health.trouble = "The server is slow to answer."), drawStatus()), PATIENCE_MILLISECONDS);
  try {
    const response = await fetch("data.json");
    health.trouble = response.ok ? null : await response.text();
    health.silence = Number(response.headers.get("Liffey-Silence"));
    if (response.ok && response.headers.get("ETag") !== tag) {
      load(await response.json());
      tag = response.headers.get("ETag");
    }
  } catch (error) {
    if (!String(error).match(/fetch|network|load failed/i)) console.error(error);
    health.trouble = "The server does not answer. Trying again.";
  }
  clearTimeout(slow);
  drawStatus();
  setTimeout(follow, POLL_MILLISECONDS, load, tag);
}

on("time", () => {
  if (city.until !== health.until) Object.assign(health, { until: city.until, advanced: Date.now() });
  drawStatus();
});
