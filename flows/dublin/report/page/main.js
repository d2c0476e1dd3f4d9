// Loads the contents, or follows a server's, and has each part of the page drawn.

import { addressed } from "page/address.js";
import { byId, fill, reveal } from "page/elements.js";
import { follow } from "page/live.js";
import { Atlas } from "page/map/map.js";
import { Player } from "page/map/player.js";
import { City } from "page/model.js";
import { drawBottlenecks } from "page/sections/bottlenecks.js";
import { drawData } from "page/sections/data.js";
import { drawEpisodes } from "page/sections/episodes.js";
import { drawDiscarded, drawEquipment } from "page/sections/equipment.js";
import "page/sections/finder.js";
import { drawHeadline } from "page/sections/headline.js";
import { drawProfile } from "page/sections/profile.js";
import { drawPunctuality } from "page/sections/punctuality.js";
import { drawMoment, drawTimeline } from "page/sections/timeline.js";
import { change, city, on, setCity, view } from "page/state.js";
import { DAY } from "page/words.js";

const SECTIONS = [drawHeadline, drawBottlenecks, drawTimeline, drawEquipment, drawDiscarded, drawPunctuality, drawProfile, drawData];
let atlas, player, site;

on("change", () => {
  for (const draw of SECTIONS) draw();
  player.load();
  atlas.mark();
});

on("time", () => {
  player.show();
  atlas.show(view.time);
  drawEpisodes();
  drawMoment();
});

on("choice", () => {
  atlas.pan();
  // Beside the map, the list and the player stay where they are, so that jams can be gone through.
  const beside = byId("episodes").offsetTop === byId("atlas").offsetTop;
  if (document.activeElement?.closest(beside ? "#episodes, .steps" : ".steps")) return;
  byId("timeline-title").focus({ preventScroll: true });
  reveal(byId("timeline"));
});

function load(data) {
  const ready = "until" in data;
  for (const part of document.querySelectorAll(".needs-data")) part.hidden = !ready;
  if (!ready) {
    fill(byId("title"), "Waiting for the first results");
    for (const id of ["figures", "notices"]) fill(byId(id));
    return void fill(byId("subtitle"), `No run has published anything in ${data.folder} yet. This page will follow when one does.`);
  }
  // Another city has taken over the folder.
  const [before, here] = [city, JSON.stringify(data.gridded || data.places[0])];
  if (before && here !== site) return location.replace(location.pathname);
  site = here;
  document.body.classList.toggle("no-rows", data.summary.rows_used === 0);
  setCity(new City(data));
  atlas ??= new Atlas();
  player ??= new Player();
  drawHeadline();
  atlas.load();
  const anotherRun = before && city.live && (!before.live || city.until < before.until);
  if (!before) change({ ...opening(), ...addressed() });
  else change({ chosen: view.chosen ?? opening().chosen, ...(anotherRun && { following: true }) });
  if (!before) atlas.pan();
  document.body.dataset.until = city.until;
}

/** A page opens on the worst episode, or else on the first finding. A live one opens on now. */
function opening() {
  const worst = city.ranked.find((episode) => episode.start >= city.since);
  const { kind, entity, time } = worst ? city.stopAt(worst) : (city.stops("")[0] ?? {});
  const [span, middle] = [city.until - city.since > 2 * DAY ? DAY : 0, (city.since + city.until) / 2];
  return { chosen: kind && { kind, entity }, time: time ?? middle, following: city.live, span, from: (time ?? middle) - span / 2 };
}

let width = innerWidth;
addEventListener("resize", () => {
  if (!city || width === innerWidth) return;
  width = innerWidth;
  change({});
});

// The address is the view's, so a link to a section must not replace it.
document.querySelector("nav").addEventListener("click", (event) => {
  if (!event.target.hash) return;
  event.preventDefault();
  document.querySelector(event.target.hash).scrollIntoView();
});

const given = JSON.parse(byId("contents").textContent);
if (given) load(given);
else follow(load);
