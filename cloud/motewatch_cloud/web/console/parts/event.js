// An event's two pictures and its labels, for lists and for the review.

import { chip, fill, h, set } from "../core/dom.js";
import { fleet, isCurrent } from "../core/fleet.js";
import { span, when } from "../core/format.js";

const ONLY_CLASS = "object"; // What a model that tells no classes apart calls everything.

export const eventLink = (event) => `#/event/${encodeURIComponent(event.site)}/${encodeURIComponent(event.id)}`;
export const sizePx = (event) => Math.round(Math.max(event.width_px, event.height_px));
const isTracked = (event) => isCurrent() && fleet.openEvents.has(event.id);

// A rectangle that stands a little way outside this one, so that a tiny object still shows inside it.
function clearOf(corners, gap) {
  return corners.map(([x, y], at) =>
    [corners[(at + 1) % 4], corners[(at + 3) % 4]].reduce(
      ([sumX, sumY], [nextX, nextY]) => {
        const share = gap / (Math.hypot(x - nextX, y - nextY) || 1);
        return [sumX + share * (x - nextX), sumY + share * (y - nextY)];
      },
      [x, y],
    ),
  );
}

export function eventPictures() {
  const crop = h("img", { alt: "The object, enlarged", loading: "lazy" });
  const context = h("img", { alt: "The whole view", loading: "lazy" });
  const trail = h("svg.trails", { role: "img", "aria-label": "The object's trail" });
  const element = h("div.pictures", h("div.crop", crop), h("div.scene", context, trail));
  element.update = (event) => {
    set(crop, { src: event.crop_url && `${event.crop_url}?v=${event.revision}`, hidden: !event.crop_url });
    set(context, { src: event.context_url && `${event.context_url}?v=1`, hidden: !event.context_url });
    set(trail, { viewBox: `0 0 ${event.frame_width_px} ${event.frame_height_px}` });
    const points = event.trail.map(([, x, y]) => [x, y]);
    const ring = ([cx, cy], share, kind) => h(`circle.${kind}`, { cx, cy, r: share * event.frame_width_px });
    fill(
      trail,
      points.length > 0 && [
        h("polyline", { points: points.join(" ") }),
        ring(points[0], 0.006, "start"),
        ring(points.at(-1), 0.022, "end"),
      ],
      event.corners && h("polygon.box", { points: clearOf(event.corners, 0.006 * event.frame_width_px).join(" ") }),
    );
  };
  return element;
}

export function eventChips(event) {
  return [
    event.class_name && event.class_name !== ONLY_CLASS && chip("kind", event.class_name, event.class_name),
    !event.ended && isTracked(event) && chip("active", "in view"),
    event.late && chip("warn", `${span(event.delay_s)} late`, `It arrived at ${when(event.stored)}`),
    event.verdict === "real" && chip("good", "real"),
    event.verdict === "false_alarm" && chip("bad", "false alarm"),
    event.zones.map((zone) => chip("zone", zone)),
  ];
}

export function eventCard() {
  const [pictures, words] = [eventPictures(), h("div.words")];
  const element = h("a.event", pictures, words);
  let shown, wasOpen;
  element.update = (event) => {
    const open = isTracked(event);
    if (event === shown && open === wasOpen) return;
    [shown, wasOpen] = [event, open];
    set(element, { href: eventLink(event), "data-verdict": event.verdict });
    pictures.update(event);
    fill(
      words,
      h(
        "p.line",
        { title: `${event.site} / ${event.camera}` },
        h("strong", event.camera),
        " ",
        h("span.dim", event.site),
      ),
      h("p.line.dim", h("time", when(event.time)), ` · ${sizePx(event)} px · ${event.score.toFixed(2)}`),
      h("p.chips", eventChips(event)),
    );
  };
  return element;
}
