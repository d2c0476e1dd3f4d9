// The time slider, over a profile of how many places were congested, and its play button.

import { axis, byId, fill } from "page/elements.js";
import { city, setTime, view } from "page/state.js";
import { HOUR, MINUTE } from "page/words.js";

const PROFILE_PARTS = 400;
const PLAY_FRAMES = 300;
const FRAME_MILLISECONDS = 100;

export class Slider {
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
  }

  load() {
    Object.assign(this.input, { min: city.since, max: city.until });
    const profile = city.profile(PROFILE_PARTS);
    const top = Math.max(...profile, 1);
    const points = profile.map((places, part) => `${part + 0.5},${100 - (80 * places) / top}`);
    byId("profile").firstChild.setAttribute("d", `M0,100 ${points.join(" ")} ${PROFILE_PARTS},100z`);
    byId("peak").textContent = city.ranked.length ? "Places congested" : "";
    const most = Math.max(2, this.input.clientWidth / 48);
    fill(byId("slider-axis"), axis(city.clock.ticks(city.since, city.until, most)));
  }

  show(time) {
    this.input.value = time;
    this.input.setAttribute("aria-valuetext", city.clock.at(time));
    byId("clock").textContent = city.clock.time(time);
    byId("day").textContent = city.clock.day(time);
  }

  play(playing) {
    clearInterval(this.timer);
    this.timer = playing && setInterval(() => this.advance(), FRAME_MILLISECONDS);
    byId("play").classList.toggle("playing", playing);
    byId("play").setAttribute("aria-label", playing ? "Pause" : "Play");
    if (playing && view.time >= city.until) setTime(city.since);
  }

  advance() {
    setTime(view.time + Math.ceil((city.until - city.since) / PLAY_FRAMES));
    if (view.time >= city.until) this.play(false);
  }
}
