// Numbers, times and the rules' names as a person would say them. Times are in seconds.

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86400;

const numbers = new Intl.NumberFormat("en-GB");
export const number = (value) => numbers.format(value);
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const spoken = (name) => name.replaceAll("_", " ");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const iso = (time) => new Date(1000 * time).toISOString().replace(".000", "");
export const hourName = (hour) => `${String(hour).padStart(2, "0")}:00`;
export const byNumber = new Intl.Collator("en", { numeric: true }).compare;

/** The hours of a service day: from the end of the longest break among those used, to its start. */
export function hoursInUse(hours) {
  const used = [...new Set(hours)].sort((a, b) => a - b);
  const breaks = used.map((hour, index) => (hour - used.at(index - 1) + 24) % 24 || 24);
  const longest = Math.max(...breaks);
  return used.length ? Array.from({ length: 25 - longest }, (_, index) => (used[breaks.indexOf(longest)] + index) % 24) : [];
}

export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

export const chance = (probability) => percent(Math.min(probability, 0.999));

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / MINUTE);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 600) return `${number(Math.round(minutes / 60))} h`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

export class Clock {
  constructor(zone, first, last) {
    try {
      new Intl.DateTimeFormat("en-GB", { timeZone: zone });
      this.zone = zone;
    } catch {
      this.zone = "UTC"; // The browser's list of zones can be older than Python's.
    }
    const format = (options) => {
      const made = new Intl.DateTimeFormat("en-GB", { timeZone: this.zone, ...options });
      return (time) => made.format(1000 * time).replace(",", "");
    };
    this.time = format({ timeStyle: "short" });
    this.exact = format({ timeStyle: "medium" });
    this.day = format({ weekday: "short", day: "numeric", month: "short" });
    this.date = format({ day: "numeric", month: "short" });
    this.fullDate = format({ dateStyle: "full" });
    this.longDate = format({ dateStyle: "long" });
    this.parts = new Intl.DateTimeFormat("en-GB", { timeZone: this.zone, dateStyle: "short", timeStyle: "short" });
    this.oneDay = this.longDate(first) === this.longDate(Math.max(first, last - 1));
  }

  at(time, exact = false) {
    const clock = exact ? this.exact(time) : this.time(time);
    return this.oneDay ? clock : `${this.day(time)} ${clock}`;
  }

  dated(time) {
    return `${this.day(time)} ${this.time(time)}`;
  }

  /** A time as a date field has it. */
  typed(time) {
    const { year, month, day, hour, minute } = Object.fromEntries(this.parts.formatToParts(1000 * time).map((it) => [it.type, it.value]));
    return `${year.padStart(4, "0")}-${month}-${day}T${hour}:${minute}`;
  }

  /** Undoes `typed`. The second guess is right across a change of the clocks. */
  read(text) {
    const asUtc = (typed) => Date.parse(`${typed}Z`) / 1000 || 0;
    const better = (guess) => guess + asUtc(text) - asUtc(this.typed(guess));
    return better(better(asUtc(text)));
  }

  between(start, end, open = false, exact = false) {
    if (open) return `since ${this.at(start, exact)}`;
    const short = this.day(start) === this.day(end) && end - start < DAY;
    const last = short ? (exact ? this.exact(end) : this.time(end)) : this.at(end, exact);
    return last === this.at(start, exact) ? last : `${this.at(start, exact)}–${last}`;
  }

  sinceMidnight(time) {
    const [hours, minutes, seconds] = this.exact(time).split(":").map(Number);
    return hours * HOUR + minutes * MINUTE + seconds;
  }

  /** The [share, label] of each mark on an axis, at round local times. */
  ticks(from, to, most) {
    const steps = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * MINUTE);
    const least = (to - from) / most;
    const step = steps.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
    const ticks = [];
    for (let time = from - this.sinceMidnight(from); time <= to; time += step) {
      // When the clocks change, a day's mark moves to midnight again.
      const off = step < DAY ? 0 : ((this.sinceMidnight(time) + DAY / 2) % DAY) - DAY / 2;
      const tick = time - off;
      if (tick < from || tick > to) continue;
      const dated = !this.oneDay && this.sinceMidnight(tick) === 0;
      ticks.push([(tick - from) / (to - from || 1), dated ? this.date(tick) : this.time(tick)]);
    }
    return ticks;
  }
}

/** The label and the look of each built-in fluent, in the order of a timeline. */
export const FLUENTS = new Map([
  ["congestion", ["Congestion", "jam"]],
  ["report.probability", ["Its probability", "chance"]],
  ["bus_reported_congestion", ["Buses report it", "says"]],
  ["scats_reported_congestion", ["Reports congestion", "says"]],
  ["source_disagreement", ["Sources disagree", "fault"]],
  ["report.discarded_readings", ["Its report was discarded", "noise"]],
  ["report.heard", ["Data", ""]],
  ["faulty_sensor", ["At fault", "fault"]],
  ["faulty_bus", ["At fault", "fault"]],
  ["noisy_scats", ["At fault", "fault"]],
  ["noisy_bus", ["At fault", "fault"]],
  ["unusual_flow", ["Unusual flow", "early"]],
  ["learning", ["Still learning", ""]],
  ["bunching", ["Bunched", "jam"]],
  ["headway_gap", ["A long gap", "jam"]],
  ["report.on_line", ["On line", ""]],
  ["flow", ["Flow", ""]],
  ["aggregate_count", ["Count", ""]],
  ["flow_trend", ["Trend", ""]],
  ["punctuality", ["Punctuality", ""]],
  ["line_punctuality", ["Punctuality", ""]],
  ["driving_style", ["Driving style (a proxy)", ""]],
  ["driving_quality", ["Driving quality", ""]],
]);

export const VALUE_ORDER = [
  ...["high", "average", "medium", "low", "increasing", "steady", "decreasing"],
  ...["early", "punctual", "late", "non_punctual"],
];
export const VALUE_LOOKS = new Map([["late", "jam"], ["non_punctual", "jam"], ["early", "early"]]);

export const HEARD = { buses: "buses judge", sensors: "sensors judge", readings: "readings" };

export const USUAL = new Map([
  ["worse than usual", "worse"],
  ["usual at this time", "slow"],
  ["always slow", "slow"],
  ["unknown", ""],
]);
export const usualText = (usual) => (usual === "unknown" ? "no baseline yet" : usual);
