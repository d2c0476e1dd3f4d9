// The contents that Python packed, in a form that can be asked what held, and when.

import { Clock, HEARD, spoken, USUAL } from "page/words.js";

export const unpacked = (text) => (text ? JSON.parse(`[${text}]`) : []);

export function summed(text) {
  let total = 0;
  return unpacked(text).map((step) => (total += step));
}

/** Intervals are (start, end], sorted by entity and start. An open end is Infinity. */
class Fluent {
  constructor(name, packed) {
    Object.assign(this, { name, key: packed.key, values: packed.values, packed });
    this.ranges = new Map();
    let first = 0;
    unpacked(packed.counts).forEach((size, index) => {
      this.ranges.set(packed.entities[index], [first, (first += size)]);
    });
    this.size = first;
  }

  get columns() {
    if (!this.cached) {
      const start = summed(this.packed.start);
      const end = unpacked(this.packed.length).map((it, i) => (it < 0 ? Infinity : start[i] + it));
      this.cached = { start, end, value: unpacked(this.packed.value) };
    }
    return this.cached;
  }

  spans(entity) {
    const [first, last] = this.ranges.get(entity) ?? [0, 0];
    return Array.from({ length: last - first }, (_, offset) => {
      const { start, end, value } = this.columns;
      const i = first + offset;
      return { start: start[i], end: end[i], value: this.values[value[i] ?? 0] };
    });
  }

  /** The entities that have some value at a time, or some value but one. */
  holding(time, but) {
    const { start, end, value } = this.columns;
    const unwanted = this.values.indexOf(but);
    const found = new Set();
    for (const [entity, [first, last]] of this.ranges) {
      for (let i = first; i < last && start[i] < time; i++) {
        if (time <= end[i] && (value[i] ?? 0) !== unwanted) found.add(entity);
      }
    }
    return found;
  }
}

const NO_FLUENT = new Fluent("", { key: [], values: [], entities: [] });

function addTo(lists, key, value) {
  if (!lists.has(key)) lists.set(key, []);
  lists.get(key).push(value);
}

export class City {
  constructor(data) {
    Object.assign(this, data);
    this.clock = new Clock(data.timezone, data.first, data.until);
    this.live = Boolean(data.folder) && !data.finished;
    this.places = new Map(data.places.map(([id, lon, lat, name]) => [id, { point: [lat, lon], name }]));
    this.sensors = new Map(data.sensors.map(([id, lon, lat, street]) => [id, { point: [lat, lon], street }]));
    this.aliases = new Map(Object.entries(data.aliases));
    this.sensorsAt = new Map();
    this.placesBy = new Map();
    for (const [sensor, place] of data.close) {
      addTo(this.sensorsAt, place, sensor);
      addTo(this.placesBy, sensor, place);
    }
    const fluents = Object.entries(data.fluents);
    this.fluents = new Map(fluents.map(([name, packed]) => [name, new Fluent(name, packed)]));
    const columns = Object.entries(data.episodes.columns);
    this.ranked = data.episodes.columns.id.map((_, row) =>
      Object.fromEntries(columns.map(([name, column]) => [name, column[row]])),
    );
    this.slow = this.ranked.filter((episode) => USUAL.get(episode.usual) === "slow");
    this.kinds = [...new Set(["place", "sensor", "line", ...fluents.map(([, packed]) => packed.key.join("|"))])];
    this.cache = new Map();
  }

  once(key, make) {
    if (!this.cache.has(key)) this.cache.set(key, make());
    return this.cache.get(key);
  }

  /** How many places had data at some time, and how many had data that could show congestion. */
  get coverage() {
    return this.once("coverage", () => {
      const heard = this.fluent("report.heard");
      const judged = [...heard.ranges.keys()].filter((place) => heard.spans(place).some((span) => span.value !== "readings"));
      const counting = [...this.fluent("flow").ranges.keys()].flatMap((sensor) => this.placesBy.get(sensor) ?? []);
      return { heard: new Set([...heard.ranges.keys(), ...counting]).size, judged: judged.length };
    });
  }

  fluent(name) {
    return this.fluents.get(name) ?? NO_FLUENT;
  }

  about(kind) {
    return [...this.fluents.values()].filter((fluent) => fluent.key.join("|") === kind);
  }

  name(kind, entity) {
    if (kind === "line|direction") return entity.replace(/\|([^|]*)$/, ", direction $1");
    return (kind === "place" && this.places.get(entity)?.name) || entity;
  }

  /** All that an entity can be found by. */
  names(kind, entity) {
    const more = { place: this.aliases.get(entity), sensor: [this.sensors.get(entity)?.street] }[kind];
    return [this.name(kind, entity), ...(Array.isArray(more) ? more : [])].filter(Boolean);
  }

  kindName(kind) {
    return new Map([["a|b", "pair of sensors"], ["line|direction", "line"]]).get(kind) ?? kind.replaceAll("|", " and ");
  }

  valueName(fluent, value) {
    const words = fluent === "report.heard" ? HEARD : Object.values(this.equipment).find((it) => it.fluent === fluent)?.words;
    return words && Object.hasOwn(words, value) ? words[value] : spoken(value);
  }

  point(kind, entity) {
    return { place: this.places, sensor: this.sensors }[kind]?.get?.(entity)?.point;
  }

  /** Every [kind, entity] that has a timeline. */
  entities() {
    const kinds = new Map([["place", new Set(this.places.keys())], ["sensor", new Set(this.sensors.keys())]]);
    const add = (kind, entities) => kinds.set(kind, new Set([...(kinds.get(kind) ?? []), ...entities]));
    for (const fluent of this.fluents.values()) {
      if (!fluent.name.startsWith("report.")) add(fluent.key.join("|"), fluent.ranges.keys());
    }
    add("line", [...this.fluent("report.on_line").values, ...this.profiles.map((it) => it.line)]);
    return [...kinds].flatMap(([kind, entities]) => [...entities].map((entity) => [kind, entity]));
  }

  /** The other half of each pair in a fluent that has this entity on one side, with its spans. */
  partners(name, entity, side) {
    const fluent = this.fluent(name);
    return [...fluent.ranges.keys()]
      .filter((pair) => (side ? pair.endsWith(`|${entity}`) : pair.startsWith(`${entity}|`)))
      .map((pair) => [
        side ? pair.slice(0, -entity.length - 1) : pair.slice(entity.length + 1),
        fluent.spans(pair),
      ]);
  }

  /** The places and sensors in each state at a time. */
  at(time) {
    const holding = (name) => this.fluent(name).holding(time);
    const congested = holding("congestion");
    const slow = new Set();
    for (const { place, start, end } of this.slow) {
      if (start < time && time <= end && congested.delete(place)) slow.add(place);
    }
    const free = (place) => !congested.has(place) && !slow.has(place);
    const claimed = [...holding("report.discarded_readings")].map((it) => this.placesBy.get(it) ?? []);
    const reported = [...holding("report.discarded_reports")].map((pair) => pair.replace(/\|[^|]*$/, ""));
    const clear = new Set([...this.fluent("report.heard").holding(time, "readings")].filter(free));
    // Results of format 1 show that a sensor was counting only by its flow.
    const levels = this.rules === "field" ? [...holding("flow")].flatMap((it) => this.placesBy.get(it) ?? []) : [];
    return {
      congested,
      slow,
      clear,
      counting: new Set([...holding("report.heard"), ...levels].filter((place) => free(place) && !clear.has(place))),
      unusual: holding("unusual_flow"),
      doubted: new Set([...claimed.flat(), ...reported].filter(free)),
      faulty: holding(this.equipment.sensor?.fluent),
    };
  }

  /** How many entities had a fluent, on average, in each of so many parts of the run. */
  profile(fluent, parts) {
    const { start, end } = this.fluent(fluent).columns;
    const width = (this.until - this.since) / parts || 1;
    const profile = new Array(parts).fill(0);
    start.forEach((begun, i) => {
      const from = Math.max(0, (begun - this.since) / width);
      const to = Math.min(parts, (end[i] - this.since) / width);
      for (let part = Math.floor(from); part < to; part++) {
        profile[part] += Math.min(to, part + 1) - Math.max(from, part);
      }
    });
    return profile;
  }

  episodeAt(chosen, time) {
    if (chosen?.kind !== "place") return undefined;
    return this.ranked.find(({ place, start, end }) => place === chosen.entity && start <= time && time <= end);
  }

  /** Where to stop to see an episode: in the middle of its longest interval. */
  stopAt(episode) {
    let best = { start: episode.start, end: episode.end, length: -1 };
    for (const span of this.once(`jams ${episode.place}`, () => this.fluent("congestion").spans(episode.place))) {
      const end = Math.min(span.end, this.until);
      const inside = span.start >= episode.start && end <= episode.end;
      if (inside && end - span.start > best.length) best = { ...span, end, length: end - span.start };
    }
    return stop("place", episode.place, best.start, best.end);
  }

  /** The findings of one kind, "jam" or "unusual", or of both, in the order of their times. */
  stops(kind) {
    return this.once(`stops ${kind}`, () => {
      const flow = this.fluent("unusual_flow");
      const spells = (sensor) => flow.spans(sensor).map(({ start, end }) => stop("sensor", sensor, start, Math.min(end, this.until)));
      const jams = kind === "unusual" ? [] : this.ranked.map((episode) => this.stopAt(episode));
      const all = [...jams, ...(kind === "jam" ? [] : [...flow.ranges.keys()].flatMap(spells))];
      return all.filter(({ time }) => time >= this.since).sort((a, b) => a.time - b.time);
    });
  }
}

const stop = (kind, entity, start, end) => ({ kind, entity, start, end, time: Math.ceil((start + end) / 2) });
