// The ranked episodes, beside the map.

import { bodyOf, button, byId, fill, make, offer, percentOf, present, some } from "page/elements.js";
import { whyNoCongestion } from "page/sections/empty.js";
import { change, choose, city, view } from "page/state.js";
import { capital, chance, duration, number, USUAL, usualText } from "page/words.js";

function entry(episode, current) {
  const { id, rank, place, start, end, open, congested, probability, sources, usual } = episode;
  const share = (seconds) => percentOf(seconds / (city.until - city.first || 1));
  const facts = [city.clock.between(start, end, open), sources, probability !== null && `${chance(probability)} likely`];
  const made = button(
    `episode.${USUAL.get(usual)}`,
    id,
    () => choose("place", place, city.stopAt(episode).time),
    make("span.rank", number(rank)),
    make("span.name", city.name("place", place)),
    make("span.length", duration(congested)),
    make("span.soft", present(facts).join(" · ")),
    make("span.when", make("i", { style: { left: share(start - city.first), width: share(end - start) } })),
    make(`span.tag.${USUAL.get(usual)}`, usualText(usual)),
  );
  made.setAttribute("aria-current", episode === current);
  return make("li", { "data-key": id }, made);
}

export function drawEpisodes() {
  const of = (usual) => city.ranked.filter((episode) => !usual || episode.usual === usual);
  const kinds = ["", ...USUAL.keys()].filter((usual) => of(usual).length || usual === view.usual);
  offer(byId("usual"), kinds.map((usual) => [usual, `${usual ? capital(usualText(usual)) : "All"} (${number(of(usual).length)})`]), view.usual);
  byId("usual").hidden = !city.ranked.length;
  const current = city.episodeAt(view.chosen, view.time);
  const list = (episodes) => make("ol", episodes.map((episode) => entry(episode, current)));
  const why = () => make("div.empty", whyNoCongestion().map((text, index) => make("p", index ? text : make("b", text))));
  fill(bodyOf("episodes"), city.ranked.length ? some("episodes", of(view.usual), 20, list) : why());
}

byId("usual").addEventListener("change", ({ target }) => change({ usual: target.value }));
