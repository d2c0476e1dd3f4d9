// The map: each place and sensor as it was at the chosen time.

import { byId, fill, make } from "page/elements.js";
import { Streets } from "page/map/streets.js";
import { chooseBottleneck } from "page/sections/bottlenecks.js";
import { choose, city, view } from "page/state.js";
import { number } from "page/words.js";

const DOTS = {
  clear: { stroke: true, fill: true, color: "#1a6394", weight: 1, fillColor: "#1a6394", fillOpacity: 1 },
  counting: { stroke: true, fill: true, color: "#7d8791", weight: 1, fillColor: "#aeb6be", fillOpacity: 1 },
  unheard: { color: "#7d8791", weight: 1, fillColor: "#fff", fillOpacity: 1 },
  sensor: { stroke: false, fillColor: "#1c2530", fillOpacity: 0.75 },
};
const STATES = new Map([
  ["congested", "congested"],
  ["slow", "slow as usual"],
  ["clear", "clear"],
  ["counting", "readings only"],
  ["unheard", "no data"],
  ["doubted", "discarded as noise"],
  ["unusual", "unusual flow"],
  ["faulty", "sensor at fault"],
]);
const SENSORS_FROM_ZOOM = 15;
const CELLS_FROM_ZOOM = 14;
const CROWD = 200;
const BOTTLENECKS_SHOWN = 5;

export class Atlas {
  constructor() {
    const renderer = L.canvas({ tolerance: 6 });
    this.map = L.map("map", { renderer, minZoom: 2, maxZoom: 18, zoomSnap: 0.25, fadeAnimation: false });
    this.map.attributionControl.setPrefix(false);
    L.control.scale({ imperial: false }).addTo(this.map);
    this.streets = new Streets({ noWrap: true, zIndex: 2 });
    this.sensorLayer = L.layerGroup();
    this.stretches = L.layerGroup().addTo(this.map);
    this.dots = new Map();
    this.pins = new Map();
    this.label = L.tooltip({ permanent: true, direction: "top", offset: [0, -9], className: "chosen-name", opacity: 1 });
    new ResizeObserver(() => this.map.invalidateSize()).observe(byId("map"));
    this.map.on("zoomend", () => this.resize());
    // The wheel scrolls the page until the reader has turned to the map.
    this.map.scrollWheelZoom.disable();
    this.map.on("focus click", () => this.map.scrollWheelZoom.enable());
    this.map.on("blur", () => this.map.scrollWheelZoom.disable());
    const tiles = L.tileLayer("https://tile.openstreetmap.org/{z}/{x}/{y}.png", {
      attribution: '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors',
      className: "online-tiles",
    });
    byId("tiles").addEventListener("change", ({ target }) =>
      target.checked ? tiles.addTo(this.map) : tiles.remove(),
    );
  }

  load() {
    this.streets.show(city.tracks);
    if (!this.fitted) {
      // The legend takes its room first, so that the map is framed at its final size.
      this.legend(city.at(city.since));
      this.map.invalidateSize();
      this.fit();
    }
    this.streets.addTo(this.map);
    const wanted = new Set();
    for (const [kind, things] of [["sensor", city.sensors], ["place", city.places]]) {
      for (const [entity, { point }] of things) {
        const key = JSON.stringify([kind, entity, point]);
        wanted.add(key);
        if (this.dots.has(key)) continue;
        const dot = L.circleMarker(point, DOTS[kind === "sensor" ? kind : "unheard"]);
        this.dots.set(key, Object.assign(this.lively(dot, kind, entity), { kind, entity }));
        dot.addTo(kind === "sensor" ? this.sensorLayer : this.map);
      }
    }
    for (const [key, dot] of this.dots) {
      if (!wanted.has(key) && this.dots.delete(key)) dot.removeFrom(this.sensorLayer).remove();
    }
    this.resize();
  }

  /** Frames the bulk of the city, so that a few far-off points do not shrink it. */
  fit() {
    let points = [...(city.places.size ? city.places : city.sensors).values()].map((it) => it.point);
    if (points.length < 5) points = [...points, ...this.streets.sample(2000)];
    this.fitted = points.length > 0;
    if (!this.fitted) return void this.map.setView([0, 0], 2, { animate: false });
    const spare = points.length > CROWD ? Math.floor(points.length * (city.gridded ? 0.12 : 0.04)) : 0;
    const sorted = (axis) => points.map((point) => point[axis]).sort((a, b) => a - b);
    const [lats, lons] = [sorted(0), sorted(1)];
    const corners = [spare, -spare - 1].map((index) => [lats.at(index), lons.at(index)]);
    this.map.fitBounds(corners, { padding: [36, 36], maxZoom: 16, animate: false });
  }

  lively(layer, kind, entity) {
    const name = () => make("span", kind === "sensor" ? `Sensor ${entity}` : city.name(kind, entity));
    return layer.bindTooltip(name, { direction: "top", offset: [0, -6] }).on("click", () => choose(kind, entity));
  }

  resize() {
    const zoom = this.map.getZoom();
    const crowded = city.places.size > CROWD;
    const radius = crowded ? Math.min(3.75, Math.max(1.4, zoom - (city.gridded ? 11.5 : 10.25))) : 3.75;
    // From afar, a ring for every cell of a grid would hide the streets.
    DOTS.unheard.stroke = DOTS.unheard.fill = !city.gridded || zoom >= CELLS_FROM_ZOOM;
    for (const dot of this.dots.values()) {
      dot.setStyle({ ...DOTS[dot.state], radius: dot.kind === "sensor" ? 2.5 : radius });
    }
    if (zoom >= SENSORS_FROM_ZOOM) this.sensorLayer.addTo(this.map);
    else this.sensorLayer.remove();
  }

  show(time) {
    const now = city.at(time);
    for (const dot of this.dots.values()) {
      const state = ["clear", "counting"].find((it) => now[it].has(dot.entity)) ?? "unheard";
      if (dot.kind === "place" && state !== dot.state) Object.assign(dot, { state }).setStyle(DOTS[state]);
    }
    const wanted = new Set();
    ["doubted", "slow", "congested", "unusual", "faulty"].forEach((state, layer) => {
      for (const entity of now[state]) wanted.add(this.pin(state, entity, layer));
    });
    for (const [key, pin] of this.pins) if (!wanted.has(key) && this.pins.delete(key)) pin.remove();
    this.legend(now);
  }

  pin(state, entity, layer) {
    const kind = state === "faulty" || state === "unusual" ? "sensor" : "place";
    const [key, point] = [`${state} ${entity}`, city.point(kind, entity)];
    if (point && !this.pins.has(key)) {
      // A sensor's mark stands aside, so that it does not hide its junction.
      const size = kind === "sensor" ? { iconSize: [14, 14], iconAnchor: [-3, 17] } : { iconSize: [24, 24] };
      const icon = L.divIcon({ className: "pin", html: make(`span.mark.${state}`), ...size });
      // The lists and the finder reach the same timelines, without hundreds of tab stops.
      const marker = L.marker(point, { icon, keyboard: false, zIndexOffset: 1000 * layer });
      this.pins.set(key, this.lively(marker, kind, entity).addTo(this.map));
    }
    return key;
  }

  legend(now) {
    const told = city.fluents.has("report.heard") && view.time >= city.detailed;
    const rest = city.places.size - now.congested.size - now.slow.size - now.clear.size - now.counting.size;
    const applies = {
      congested: city.fluents.has("congestion") && (!city.blind.congestion || city.ranked.length),
      slow: city.slow.length,
      clear: told && city.coverage.judged,
      counting: told && city.streams.includes("readings"),
      unusual: city.fluent("unusual_flow").size,
      unheard: true,
      doubted: city.discarded?.count,
      faulty: city.equipment.sensor?.count,
    };
    const entries = [...STATES].filter(([state]) => applies[state]).map(([state, text]) => {
      const size = state === "unheard" ? rest : now[state].size;
      const words = state === "unheard" && !told ? (applies.congested ? "clear or no data" : "places") : text;
      const label = state === "faulty" && size !== 1 ? "sensors at fault" : words;
      return make("li", { "data-state": state, "data-key": state }, make(`span.mark.${state}`), make("b", number(size)), label);
    });
    fill(byId("legend"), entries);
  }

  /** Draws the worst bottlenecks as arrows, and names what is chosen. */
  mark() {
    const { chosen, bottleneck } = view;
    const rows = city.bottlenecks.rows.filter((row) => row.rank <= BOTTLENECKS_SHOWN || row.name === bottleneck?.name);
    const drawn = JSON.stringify(rows.map((row) => [row.rank, row.name, row.path]));
    if (drawn !== this.drawn) {
      this.stretches.clearLayers();
      for (const row of rows) this.stretch(row);
    }
    if (bottleneck && bottleneck !== this.framed) this.map.setView([bottleneck.lat, bottleneck.lon], 15, { animate: false });
    Object.assign(this, { drawn, framed: bottleneck });
    const point = chosen && city.point(chosen.kind, chosen.entity);
    if (!point) return void this.label.remove();
    const name = chosen.kind === "sensor" ? `Sensor ${chosen.entity}` : city.name(chosen.kind, chosen.entity);
    if (this.label.getContent()?.textContent !== name) this.label.setContent(make("span", name));
    this.label.setLatLng(point).addTo(this.map);
  }

  stretch(row) {
    const path = row.path.map(([lon, lat]) => [lat, lon]);
    L.polyline(path, { color: "#1c2530", weight: 7, opacity: 0.45, interactive: false }).addTo(this.stretches);
    // The two directions of one road stand on either side of it.
    const angle = ((row.bearing ?? 45) * Math.PI) / 180;
    const arrow = row.bearing !== null && make("i", { style: { rotate: `${row.bearing}deg` } });
    const icon = L.divIcon({ className: "pin", html: make("span.badge", row.rank, arrow), iconSize: [20, 20], iconAnchor: [10 + 18 * Math.cos(angle), 10 + 18 * Math.sin(angle)] });
    const marker = L.marker([row.lat, row.lon], { icon, keyboard: false, zIndexOffset: -1000 });
    marker.bindTooltip(() => make("span", row.name), { direction: "top" }).on("click", () => chooseBottleneck(row)).addTo(this.stretches);
  }

  pan() {
    const point = view.chosen && city.point(view.chosen.kind, view.chosen.entity);
    if (point) this.map.panInside(point, { padding: [90, 60] });
  }
}
