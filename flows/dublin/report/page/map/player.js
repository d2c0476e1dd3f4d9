// Choosing the time: a slider over how many places were congested, a date, steps, and play.

import { axis, byId, fill, offer, percentOf } from "page/elements.js";
import { change, choose, city, range, setTime, view } from "page/state.js";
import { DAY, HOUR, MINUTE, number } from "page/words.js";

const PROFILE_PARTS = 400;
const PLAY_FRAMES = 300;
const FRAME_MILLISECONDS = 100;
const LINGER_FRAMES = 4;
const SPANS = [[2 * HOUR, "2 hours"], [6 * HOUR, "6 hours"], [DAY, "A day"], [7 * DAY, "A week"], [0, "Whole run"]];
const STOPS = [["", "Jam or unusual flow"], ["jam", "Jam"], ["unusual", "Unusual flow"]];

export class Player {
  constructor() {
    this.input = byId("slider");
    this.input.addEventListener("input", () => setTime(Number(this.input.value)));
    this.input.addEventListener("keydown", (event) => {
      const way = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 }[event.key];
      if (!way) return;
      event.preventDefault();
      setTime(view.time + way * (city.until - city.since > HOUR / 2 ? MINUTE : 5));
    });
    byId("play").addEventListener("click", () => this.play(!this.timer));
    byId("goto").addEventListener("input", ({ target }) => target.value && setTime(city.clock.read(target.value)));
    byId("goto").addEventListener("blur", () => this.show());
    byId("span").addEventListener("change", ({ target }) => change({ span: +target.value, from: view.time - target.value / 2 }));
    byId("stops").addEventListener("change", ({ target }) => change({ stops: target.value }));
    for (const [id, way] of [["previous", -1], ["next", 1]]) {
      byId(id).addEventListener("click", () => {
        const stop = this.stop(way);
        if (stop) choose(stop.kind, stop.entity, stop.time);
      });
    }
  }

  load() {
    const { since, until, clock } = city;
    Object.assign(this.input, { min: since, max: until });
    const [fluent, label] = city.ranked.length ? ["congestion", "Places congested"] : ["unusual_flow", "Sensors with unusual flow"];
    const profile = city.profile(fluent, PROFILE_PARTS);
    const top = profile.reduce((most, places) => Math.max(most, places), 0) || 1;
    const points = profile.map((places, part) => `${part + 0.5},${(100 - (80 * places) / top).toFixed(1)}`);
    byId("profile").firstChild.setAttribute("d", `M0,100 ${points.join(" ")} ${PROFILE_PARTS},100z`);
    fill(byId("peak"), profile.some(Boolean) && label);
    fill(byId("slider-axis"), axis(clock.ticks(since, until, Math.max(2, this.input.clientWidth / 56))));
    const [from, to] = range().map((time) => (time - since) / (until - since || 1));
    Object.assign(byId("window").style, { left: percentOf(from), width: percentOf(to - from < 1 ? to - from : 0) });
    offer(byId("span"), SPANS.filter(([span]) => span < until - since || span === view.span), view.span);
    const kinds = STOPS.filter(([kind]) => kind && city.stops(kind).length);
    const labelled = ([kind, label]) => [kinds.length > 1 ? kind : "", `${label} (${number(city.stops(kind).length)})`];
    offer(byId("stops"), (kinds.length > 1 ? STOPS : kinds).map(labelled), view.stops);
    byId("stepping").hidden = !kinds.length;
  }

  show() {
    const { time } = view;
    this.input.value = time;
    this.input.setAttribute("aria-valuetext", city.clock.at(time));
    fill(byId("clock"), city.clock.time(time));
    fill(byId("day"), city.clock.day(time));
    // A date is out of range while it is half typed, and must not be corrected then.
    if (document.activeElement !== byId("goto")) byId("goto").value = city.clock.typed(time);
    byId("previous").setAttribute("aria-disabled", !this.stop(-1));
    byId("next").setAttribute("aria-disabled", !this.stop(1));
  }

  /** The finding after this one, or before it. Several may have one time. */
  stop(way) {
    const stops = city.stops(view.stops);
    const isHere = ({ kind, entity, time }) => time === view.time && kind === view.chosen?.kind && entity === view.chosen.entity;
    const here = stops.findIndex(isHere);
    if (here >= 0) return stops[here + way];
    return way > 0 ? stops.find(({ time }) => time >= view.time) : stops.findLast(({ time }) => time <= view.time);
  }

  play(playing) {
    clearInterval(this.timer);
    this.timer = playing && setInterval(() => this.advance(), FRAME_MILLISECONDS);
    byId("play").classList.toggle("playing", playing);
    byId("play").setAttribute("aria-label", playing ? "Pause" : "Play");
    if (playing && view.time >= city.until) setTime(city.since);
  }

  /** Goes on by a part of the range, but lingers on any finding that this would jump over. */
  advance() {
    if (this.lingering-- > 0) return;
    const [from, to] = range();
    const next = view.time + Math.ceil((to - from) / PLAY_FRAMES);
    const missed = city.stops(view.stops).find(({ start, end, time }) => start >= view.time && time > view.time && end < next);
    this.lingering = missed ? LINGER_FRAMES : 0;
    setTime(missed?.time ?? next);
    if (view.time >= city.until) this.play(false);
  }
}
