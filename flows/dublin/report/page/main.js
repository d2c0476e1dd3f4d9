// Loads the contents, or follows a server's, and has each part of the page drawn.

import { byId, fill } from "page/elements.js";
import { Atlas } from "page/map/map.js";
import { Slider } from "page/map/slider.js";
import { City } from "page/model.js";
import { drawEpisodes, drawHeadline } from "page/sections/overview.js";
import { drawPunctuality } from "page/sections/punctuality.js";
import { drawData, drawDiscarded, drawFaults } from "page/sections/tables.js";
import { drawTimeline, moveCursor } from "page/sections/timeline.js";
import { change, city, on, setCity, view } from "page/state.js";
import { duration } from "page/words.js";

const POLL_MILLISECONDS = 1000;
const QUIET_SECONDS = 300;

let atlas, slider;

on("time", () => (slider.show(view.time), atlas.show(view.time), moveCursor()));

on("change", () => {
  const focused = document.activeElement;
  const section = focused?.closest("section");
  for (const draw of [drawEpisodes, drawTimeline, drawFaults, drawDiscarded, drawPunctuality, drawData]) draw();
  if (!section || focused.isConnected) return;
  const keyed = [...section.querySelectorAll("[data-key]")];
  keyed.find((element) => element.dataset.key === focused.dataset.key)?.focus({ preventScroll: true });
});

on("choice", () => {
  const fromList = document.activeElement?.closest("#episodes");
  atlas.mark(view.chosen, true);
  // Beside the map, the list stays where it is, so that episodes can be gone through in turn.
  const beside = fromList && byId("episodes").offsetTop === document.querySelector(".atlas").offsetTop;
  if (!beside) byId("timeline-title").focus({ preventScroll: true });
  const smooth = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  const short = byId("timeline").getBoundingClientRect().top + 230 - innerHeight;
  const behavior = smooth ? "smooth" : "auto";
  if (!beside) byId("timeline").scrollIntoView({ block: "nearest", behavior });
  else if (short > 0) scrollBy({ top: short, behavior });
});

function load(data) {
  const ready = "until" in data;
  for (const part of document.querySelectorAll(".needs-data")) part.hidden = !ready;
  if (!ready) {
    fill(byId("title"), "Waiting for the first results");
    fill(byId("figures"));
    return void fill(byId("subtitle"), `No run has published anything in ${data.folder} yet. This page will follow when one does.`);
  }
  // Another city has taken over the folder.
  const site = JSON.stringify(data.gridded || data.places[0]);
  if (city && site !== view.site) return location.reload();
  view.site = site;
  document.body.classList.toggle("no-rows", data.summary?.rows_used === 0);
  const [first, following] = [!city, city?.live && view.time >= city.until];
  setCity(new City(data));
  atlas ??= new Atlas();
  slider ??= new Slider();
  drawHeadline();
  atlas.load();
  slider.load();
  if (!view.chosen) chooseWorst(first);
  change(following || (first && city.live) ? { time: city.until } : {});
  atlas.mark(view.chosen, first);
  document.body.dataset.until = city.until;
}

/** Opens the worst episode's timeline and, when the page is new, goes to its time. */
function chooseWorst(go) {
  const worst = city.ranked.find((episode) => episode.start >= city.since) ?? city.ranked[0];
  if (go) view.time = worst ? city.heartOf(worst) : Math.ceil((city.since + city.until) / 2);
  view.chosen = worst && { kind: "place", entity: worst.place, episode: worst.id, around: view.time };
}

function liveness() {
  const quiet = Date.now() / 1000 - city.written;
  if (quiet < QUIET_SECONDS) return "● Live: recent results may be revised";
  return `Nothing new for ${duration(quiet)}: the feeds are quiet, or the run has stopped`;
}

async function follow(tag) {
  let status;
  try {
    const response = await fetch("data.json");
    if (!response.ok) status = await response.text();
    else if (response.headers.get("ETag") !== tag) {
      tag = response.headers.get("ETag");
      load(await response.json());
    }
  } catch (error) {
    if (!String(error).match(/fetch|network|load failed/i)) console.error(error);
    status = "The server does not answer. Trying again.";
  }
  status ??= city?.live ? liveness() : "";
  if (byId("status").textContent !== status) byId("status").textContent = status;
  setTimeout(follow, POLL_MILLISECONDS, tag);
}

let width = innerWidth;
addEventListener("resize", () => {
  if (!city || width === innerWidth) return;
  width = innerWidth;
  slider.load();
  change({});
});

const given = JSON.parse(byId("contents").textContent);
if (given) load(given);
else follow();
