// Activity over time. A bar is a link to its own events.

import { every, get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, day, span, timeOfDay, when } from "../core/format.js";

const STEPS_S = [
  1,
  5,
  10,
  30,
  60,
  300,
  900,
  1800,
  3600,
  10800,
  21600,
  43200,
  86400,
  7 * 86400,
  30 * 86400,
  365 * 86400,
];
const [BAR_PX, TICK_PX] = [9, 110];

const stepFor = (lengthMs, most) => STEPS_S.find((seconds) => lengthMs / 1000 / seconds <= most) ?? STEPS_S.at(-1);

// `period` gives the start and end in milliseconds, and `linkTo` the address for a part of it.
export function timeline(filter, period, linkTo, signal) {
  const [bars, axis, scale] = [h("div.bars"), h("div.axis"), h("span")];
  const legend = h("p.legend", scale, h("span.open", "to review"), h("span.bad", "false"), h("span.good", "real"));
  const element = h("section.timeline", { "aria-label": "Activity" }, legend, bars, axis);
  element.refresh = every(5000, signal, async () => {
    const [from, to] = period();
    const most = Math.min(Math.max(element.clientWidth / BAR_PX, 30), 160);
    const step = stepFor(to - from, most);
    const range = { since: new Date(from).toISOString(), until: new Date(to).toISOString(), step_s: step };
    const items = (await get("events/timeline", { ...filter, ...range }).catch(() => null))?.items;
    if (!items) return;
    const peak = Math.max(...items.map((bar) => bar.events));
    fill(
      bars,
      items.map((bar) => {
        const start = Date.parse(bar.time);
        const title = `${when(start)}: ${count(bar.events, "event")}, ${bar.real} real, ${bar.false_alarm} false`;
        const part = (kind, number) => number > 0 && h(`i.${kind}`, { "--share": number / peak });
        const parts = [
          part("open", bar.events - bar.real - bar.false_alarm),
          part("bad", bar.false_alarm),
          part("good", bar.real),
        ];
        return h("a", { href: bar.events ? linkTo(start, start + 1000 * step) : null, title, tabindex: -1 }, parts);
      }),
    );
    const [first, length] = [Date.parse(items[0].time), 1000 * step * items.length];
    fill(axis, ticks(first, length, element.clientWidth / TICK_PX));
    fill(
      scale,
      `${count(
        items.reduce((sum, bar) => sum + bar.events, 0),
        "event",
      )}`,
      peak > 0 && `, at most ${peak.toLocaleString()} in ${span(step)}`,
    );
  });
  return element;
}

// At round times of the local clock.
function ticks(first, length, most) {
  const apart = 1000 * stepFor(length, Math.max(most, 3));
  const shift = 60_000 * new Date(first).getTimezoneOffset();
  const marks = [];
  for (
    let moment = Math.ceil((first - shift) / apart) * apart + shift;
    moment < first + 0.95 * length;
    moment += apart
  ) {
    const label = (moment - shift) % 86_400_000 ? timeOfDay(moment).slice(0, apart < 60_000 ? 8 : 5) : day(moment);
    marks.push(h("span", { "--x": (moment - first) / length }, label));
  }
  return marks;
}
