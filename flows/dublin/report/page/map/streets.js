// The streets, drawn from where buses reported. Leaflet asks for them a tile at a time.

import { summed, unpacked } from "page/model.js";

const STREET_INK = [84, 104, 124];

/** Returns the cells, sorted by row, as shares of the world's width. */
function streetCells(tracks) {
  const size = 2 ** tracks.level;
  const cells = summed(tracks.cells);
  // A bus that stands all night in a depot must not outweigh a main road.
  const weight = Float32Array.from(unpacked(tracks.counts), (reports) => Math.min(Math.sqrt(reports), 4));
  // A morning's reports must draw a street as firmly as a month's.
  const usual = weight.reduce((sum, each) => sum + each, 0) / weight.length;
  return {
    size,
    x: Float64Array.from(cells, (cell) => ((cell % size) + 0.5) / size),
    y: Float64Array.from(cells, (cell) => (Math.floor(cell / size) + 0.5) / size),
    weight: weight.map((each) => each / usual),
  };
}

function firstFrom(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

export const Streets = L.GridLayer.extend({
  show(tracks) {
    if (tracks.counts === this.counts) return;
    this.counts = tracks.counts;
    this.cells = streetCells(tracks);
    this.redraw();
  },

  /** Some of the cells as map points, enough to find where the city is. */
  sample(wanted) {
    const { x, y } = this.cells;
    const points = [];
    for (let i = 0; i < x.length; i += Math.ceil(x.length / wanted)) {
      const { lat, lng } = L.CRS.EPSG3857.pointToLatLng(L.point(256 * x[i], 256 * y[i]), 0);
      points.push([lat, lng]);
    }
    return points;
  },

  createTile(tile) {
    const sharpness = devicePixelRatio > 1.2 ? 2 : 1;
    const side = 256 * sharpness;
    const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
    if (!this.cells) return canvas;
    const { x, y, weight, size } = this.cells;
    const world = side * 2 ** tile.z;
    const cell = world / size;
    const reach = Math.max(Math.min(2, 0.25 * tile.z - 1.5) * sharpness, sharpness, 1.3 * cell);
    // Further out, more cells share a pixel, so each counts for less.
    const strength = 0.6 * Math.min(1, (1.3 * cell) / reach) ** 0.8;
    const ink = new Float32Array(side * side);
    const last = firstFrom(y, ((tile.y + 1) * side + reach) / world);
    for (let i = firstFrom(y, (tile.y * side - reach) / world); i < last; i++) {
      const px = x[i] * world - tile.x * side;
      if (px < -reach || px > side + reach) continue;
      const py = y[i] * world - tile.y * side;
      for (let row = Math.max(0, Math.floor(py - reach)); row < Math.min(side, py + reach); row++) {
        for (let at = Math.max(0, Math.floor(px - reach)); at < Math.min(side, px + reach); at++) {
          const near = 1 - ((at + 0.5 - px) ** 2 + (row + 0.5 - py) ** 2) / reach ** 2;
          if (near > 0) ink[row * side + at] += near * weight[i];
        }
      }
    }
    const image = new ImageData(side, side);
    ink.forEach((amount, pixel) => {
      if (amount) image.data.set([...STREET_INK, 150 * (1 - Math.exp(-amount * strength))], 4 * pixel);
    });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  },
});
