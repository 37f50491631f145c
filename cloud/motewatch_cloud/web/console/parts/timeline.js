// Activity over time. A bar is a link to its own events.

import { every, get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, day, timeOfDay, when } from "../core/format.js";

const STEPS_S = [1, 5, 10, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 7 * 86400, 30 * 86400, 365 * 86400];
const BAR_PX = 9;

// `period` gives the start and end in milliseconds, and `linkTo` the address for a part of it.
export function timeline(filter, period, linkTo, signal) {
  const [bars, axis] = [h("div.bars"), h("div.axis")];
  const element = h("section.timeline", { "aria-label": "Activity" }, bars, axis);
  element.refresh = every(5000, signal, async () => {
    const [from, to] = period();
    const most = Math.min(Math.max(element.clientWidth / BAR_PX, 30), 160);
    const step = STEPS_S.find((seconds) => (to - from) / 1000 / seconds <= most) ?? STEPS_S.at(-1);
    const range = { since: new Date(from).toISOString(), until: new Date(to).toISOString(), step_s: step };
    const items = (await get("events/timeline", { ...filter, ...range }).catch(() => null))?.items;
    if (!items) return;
    const peak = Math.max(...items.map((bar) => bar.events));
    fill(bars, items.map((bar) => {
      const start = Date.parse(bar.time);
      const title = `${when(start)}: ${count(bar.events, "event")}, ${bar.real} real, ${bar.false_alarm} false`;
      const part = (kind, number) => number > 0 && h(`i.${kind}`, { "--share": number / peak });
      const parts = [part("open", bar.events - bar.real - bar.false_alarm), part("bad", bar.false_alarm), part("good", bar.real)];
      return h("a", { href: bar.events ? linkTo(start, start + 1000 * step) : null, title, tabindex: -1 }, parts);
    }));
    const [first, length] = [Date.parse(items[0].time), 1000 * step * items.length];
    const label = (moment) => (length > 3 * 86_400_000 ? day(moment) : timeOfDay(moment).slice(0, step < 60 ? 8 : 5));
    fill(axis, [0, 0.25, 0.5, 0.75, 1].map((share) => h("span", label(first + share * length))));
    element.dataset.peak = peak ? `peak ${peak.toLocaleString()}` : "";
  });
  return element;
}
