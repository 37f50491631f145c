// Draws and edits polygons over a picture, by mouse, touch or keys. Points run from 0 to 1 across and down.

import { h, set } from "../core/dom.js";

const MAX_POINTS = 256;
const NUDGE = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const inside = (share) => Math.round(1e4 * Math.min(Math.max(share, 0), 1)) / 1e4;

// Whether the points enclose anything, as the agent demands.
export function hasArea([[x0, y0] = [], ...rest]) {
  return rest.some(([x1, y1]) =>
    rest.some(([x2, y2]) => Math.abs((x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)) > 1e-6),
  );
}

// A shape is { kind: "zones" or "masks", name, polygon }. `edited` is called after each change to one.
export function shapeLayer({ edited, finished }) {
  const outlines = h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  const marks = h("div");
  const element = h("div.shapes", outlines, marks);
  let shapes = [],
    drawing = null,
    editable = false;

  function placeOf({ clientX, clientY }) {
    const box = element.getBoundingClientRect();
    return [inside((clientX - box.left) / box.width), inside((clientY - box.top) / box.height)];
  }

  function outline(pointer) {
    outlines.replaceChildren(
      ...shapes.map((shape) =>
        h(`polygon.${shape.kind}`, {
          points: [...shape.polygon, ...(shape === drawing && pointer ? [pointer] : [])].join(" "),
        }),
      ),
    );
  }

  function handle(shape, point) {
    const move = (place) => {
      point.splice(0, 2, ...place);
      set(button, { "--x": point[0], "--y": point[1] });
      outline();
    };
    const button = h(`button.corner.${shape.kind}`, {
      "--x": point[0],
      "--y": point[1],
      "aria-label": "A corner. The arrow keys move it.",
      onpointerdown: (event) => drawing || button.setPointerCapture(event.pointerId),
      onpointermove: (event) => !drawing && button.hasPointerCapture(event.pointerId) && move(placeOf(event)),
      onpointerup: () => drawing || edited(),
      onclick: () => shape === drawing && finished(),
      onkeydown: (event) => {
        if (!NUDGE[event.key]) return;
        event.preventDefault();
        move(point.map((share, axis) => inside(share + 0.005 * NUDGE[event.key][axis])));
        edited();
      },
    });
    return button;
  }

  function label({ kind, name, polygon }) {
    const corner = (axis) => Math.min(...polygon.map((point) => point[axis]));
    return name && polygon.length > 0 ? [h(`span.label.${kind}`, { "--x": corner(0), "--y": corner(1) }, name)] : [];
  }

  element.update = (state) => {
    ({ shapes, drawing, editable } = state);
    element.classList.toggle("drawing", Boolean(drawing));
    outline();
    const movable = editable ? (drawing ? [drawing] : shapes) : [];
    marks.replaceChildren(
      ...shapes.flatMap(label),
      ...movable.flatMap((shape) => shape.polygon.map((point) => handle(shape, point))),
    );
  };

  element.addEventListener("pointermove", (event) => drawing && outline(placeOf(event)));
  element.addEventListener("click", (event) => {
    if (!drawing || event.target.matches(".corner") || drawing.polygon.length >= MAX_POINTS) return;
    drawing.polygon.push(placeOf(event));
    element.update({ shapes, drawing, editable });
    edited();
  });
  return element;
}
