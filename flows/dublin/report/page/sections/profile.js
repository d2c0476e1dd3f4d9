// A line's speed along its route, by hour, as one picture for each direction.

import { bodyOf, byId, fill, make, note, offer } from "page/elements.js";
import { unpacked } from "page/model.js";
import { whyNoProfile } from "page/sections/empty.js";
import { change, city, view } from "page/state.js";
import { byNumber, capital, hourName, hoursInUse } from "page/words.js";

const [NAMES, TOP, WIDTH, HEIGHT, LONGEST_NAME] = [214, 18, 22, 15, 28];
/** The km/h below which each fill is used, and the ink on it. Slower is darker. */
const BANDS = [[8, "#8f2a05", "#fff"], [12, "#d9480f", "#fff"], [16, "#f3a27c", "#1c2530"], [22, "#fbe0d0", "#1c2530"], [30, "#f1f3f4", "#5a6572"], [Infinity, "#dfebf3", "#5a6572"]];

function picture({ line, heading, part, names, speeds }, hours) {
  const kmh = unpacked(speeds);
  const rows = names.map((name, row) => {
    const [y, km] = [TOP + row * HEIGHT, ((row * part) / 1000).toFixed(1)];
    const label = name && name !== names[row - 1] ? name : "";
    const cells = hours.map((hour, column) => {
      const [speed, x] = [kmh[24 * row + hour], NAMES + column * WIDTH];
      const [, fill, ink] = BANDS.find(([below]) => speed < below);
      return speed > 0 && make(
        "g.speed",
        { "data-key": hour },
        make("title", `${speed} km/h at ${hourName(hour)}, ${km} km along${name ? `, near ${name}` : ""}`),
        make("rect", { x, y, width: WIDTH - 1, height: HEIGHT - 1, fill }),
        make("text", { x: x + WIDTH / 2, y: y + 10.5, fill: ink }, speed),
      );
    });
    const short = label.length > LONGEST_NAME ? `${label.slice(0, LONGEST_NAME - 1)}…` : label;
    return make("g", make("text.side", { x: NAMES - 30, y: y + 10.5 }, short), make("text.side", { x: NAMES - 5, y: y + 10.5 }, km), cells);
  });
  const top = hours.map((hour, column) => make("text.top", { x: NAMES + (column + 0.5) * WIDTH, y: 12 }, hourName(hour).slice(0, 2)));
  const size = [NAMES + hours.length * WIDTH, TOP + names.length * HEIGHT];
  const described = { role: "img", "aria-label": `Speed of line ${line}, ${heading}, by distance and hour` };
  return make(
    "figure",
    make("h3", capital(heading)),
    make("div.scroll", make("svg", { viewBox: `0 0 ${size.join(" ")}`, width: 1.2 * size[0], style: { minWidth: `${0.85 * size[0]}px` }, ...described }, make("text.side", { x: NAMES - 5, y: 12 }, "km"), top, rows)),
  );
}

export function drawProfile() {
  const lines = [...new Set(city.profiles.map((it) => it.line))].sort(byNumber);
  byId("line").parentElement.hidden = !lines.length;
  if (!lines.length) return void fill(bodyOf("speeds"), note(whyNoProfile()));
  const wanted = [view.line, ...(city.bottlenecks.rows[0]?.lines?.split(", ") ?? []), lines[0]];
  const line = wanted.find((each) => lines.includes(each));
  offer(byId("line"), lines.map((each) => [each, each]), line);
  const own = city.profiles.filter((it) => it.line === line);
  const hours = hoursInUse(own.flatMap((it) => unpacked(it.speeds).flatMap((speed, slot) => (speed ? [slot % 24] : []))));
  const band = ([below, background], index) => make("span.band", make("i", { style: { background } }), below < Infinity ? `under ${below}` : `${BANDS[index - 1][0]} or more`);
  fill(
    bodyOf("speeds"),
    note("Mean km/h, stops included, by the hour of the day. The route runs from top to bottom. ", BANDS.map(band)),
    make("div.pair", own.map((profile) => picture(profile, hours))),
  );
}

byId("line").addEventListener("change", ({ target }) => change({ line: target.value }));
