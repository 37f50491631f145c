// Where false alarms cluster, painted over a camera's picture.

import { h } from "../core/dom.js";

const WIDTH = 320;
const SPREAD = 4;

export function heatMap() {
  const canvas = h("canvas.heat", { role: "img", "aria-label": "Where false alarms cluster" });
  canvas.update = (trails, ratio) => {
    const height = Math.round(WIDTH / ratio);
    const density = new Float32Array(WIDTH * height);
    // Each false alarm weighs the same, spread along its trail: that is what a mask would have to cover.
    const spots = trails.flatMap((trail) => trail.map(([x, y]) => [x * WIDTH, y * height, 1 / trail.length]));
    for (const [x, y, weight] of spots) {
      for (let row = Math.max(Math.floor(y - 3 * SPREAD), 0); row < Math.min(y + 3 * SPREAD, height); row++) {
        for (let column = Math.max(Math.floor(x - 3 * SPREAD), 0); column < Math.min(x + 3 * SPREAD, WIDTH); column++) {
          density[row * WIDTH + column] +=
            weight * Math.exp(-((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2) / (2 * SPREAD ** 2));
        }
      }
    }
    const peak = density.reduce((most, value) => Math.max(most, value), 1);
    const pixels = new ImageData(WIDTH, height);
    // A root, so that a lone false alarm still shows beside a cluster of hundreds.
    density.forEach((value, at) => {
      const heat = (value / peak) ** 0.45;
      pixels.data.set([255, 215 - 200 * heat, 30, Math.min(330 * heat, 215) * Math.min(value * 20, 1)], 4 * at);
    });
    Object.assign(canvas, { width: WIDTH, height }).getContext("2d").putImageData(pixels, 0, 0);
  };
  return canvas;
}
