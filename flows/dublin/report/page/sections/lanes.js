// The lanes of a timeline: one entity's fluents, and those of the entities that bear on it.
// A lane is {label or link, value, look, spans}, and `says` is what its plain intervals mean.

import { city } from "page/state.js";
import { capital, FLUENTS, spoken, VALUE_LOOKS, VALUE_ORDER } from "page/words.js";

const MOST_VALUE_LANES = 6;

export const inRange = (spans, [from, to]) => spans.filter((span) => span.end >= from && span.start <= to);

/** A fluent with a few values has a lane for each. */
function lanesOf(fluent, entity) {
  const [label, look] = FLUENTS.get(fluent.name) ?? [capital(spoken(fluent.name)), ""];
  const spans = fluent.spans(entity);
  const rank = (value) => VALUE_ORDER.indexOf(value);
  const values = [...new Set(spans.map((span) => span.value))].sort((a, b) => rank(a) - rank(b));
  const whole = { label, look, spans, fluent: fluent.name };
  if (look === "chance" || values.every((value) => value === "true")) return [whole];
  if (values.length > MOST_VALUE_LANES || fluent.name === "report.on_line") return [{ ...whole, written: true }];
  return values.map((value, index) => ({
    ...whole,
    further: index > 0,
    value: city.valueName(fluent.name, value),
    look: VALUE_LOOKS.get(value) ?? look,
    spans: spans.filter((span) => span.value === value),
  }));
}

export function ownLanes(kind, entity) {
  const order = [...FLUENTS.keys()];
  const rank = ({ name }) => (FLUENTS.has(name) ? order.indexOf(name) : order.length);
  const moot = ({ name }) => name === "source_disagreement" && city.streams.length < 2;
  const fluents = city.about(kind).filter((fluent) => !moot(fluent));
  return fluents.sort((a, b) => rank(a) - rank(b)).flatMap((fluent) => lanesOf(fluent, entity));
}

/** Groups of [heading, lanes]. */
export function relatedLanes(kind, entity, range) {
  const linked = (other, look, says) => ([name, spans]) => ({ link: [other, name], look, says, spans });
  const seen = (lanes) => lanes.filter((lane) => inRange(lane.spans, range).length);
  if (kind === "place") {
    const sensors = (city.sensorsAt.get(entity) ?? []).flatMap((sensor) => {
      const lane = (name, value, look) => ({ link: ["sensor", sensor], value, says: value, look, spans: city.fluent(name).spans(sensor), fluent: name });
      const more = seen([lane("unusual_flow", "unusual flow", "early"), lane(city.equipment.sensor?.fluent, "at fault", "fault")]);
      return [lane("scats_reported_congestion", "congested", "says"), ...more.map((it) => ({ ...it, further: true }))];
    });
    const buses = city.partners("report.discarded_reports", entity, 0).map(linked("bus", "noise", "report discarded"));
    return [["Sensors here", sensors], ["Buses whose reports were discarded here", seen(buses)]];
  }
  if (kind === "sensor") {
    const places = (city.placesBy.get(entity) ?? []).map((it) => [it, city.fluent("congestion").spans(it)]);
    const pairs = [0, 1].flatMap((side) => city.partners("sensor_flow_noise", entity, side));
    return [
      ["Neighbours that it disagreed with", seen(pairs.map(linked("sensor", "", "disagreed")))],
      ["Congestion close by", city.fluents.has("congestion") ? places.map(linked("place", "jam", "congested")) : []],
    ];
  }
  if (kind === "bus") {
    const places = city.partners("report.discarded_reports", entity, 1);
    return [["Places where its reports were discarded", seen(places.map(linked("place", "noise", "report discarded")))]];
  }
  return kind === "line" ? [["Its buses: raised while early, lowered while late", seen(busesOn(entity))]] : [];
}

function busesOn(line) {
  const onLine = city.fluent("report.on_line");
  return [...onLine.ranges.keys()].map((bus) => {
    const stints = onLine.spans(bus).filter((span) => span.value === line);
    const states = stints.length ? city.fluent("punctuality").spans(bus) : [];
    const spans = stints.flatMap(({ start, end }) =>
      inRange(states, [start, end])
        .map((span) => ({ ...span, start: Math.max(span.start, start), end: Math.min(span.end, end) }))
        .filter((span) => span.end > span.start),
    );
    return { link: ["bus", bus], spans, byValue: true };
  });
}
