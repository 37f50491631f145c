// Activity over time. A bar is a link to its own events.

import { every, get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, day, span, timeOfDay, when } from "../core/format.js";
import { eventsLink, filterOf } from "./filters.js";

const DAY_S = 86_400;
const STEPS_S = [1, 5, 10, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, DAY_S, 7 * DAY_S, 30 * DAY_S];
const [BAR_PX, TICK_PX] = [9, 110];

const stepFor = (lengthMs, most) => STEPS_S.find((seconds) => lengthMs / 1000 / seconds <= most) ?? STEPS_S.at(-1);

export function timeline(query, signal) {
  const [bars, axis, scale] = [h("div.bars"), h("div.axis"), h("span")];
  const legend = h("p.legend", scale, h("span.open", "to review"), h("span.bad", "false"), h("span.good", "real"));
  const element = h("section.timeline", { "aria-label": "Activity" }, legend, bars, axis);
  const iso = (moment) => new Date(moment).toISOString();

  async function read(from, to) {
    const step = stepFor(to - from, Math.min(Math.max(element.clientWidth / BAR_PX, 30), 160));
    const { items } = await get("events/timeline", {
      ...filterOf(query),
      since: iso(from),
      until: iso(to),
      step_s: step,
    });
    return { items, step };
  }

  // With no period asked for: a day, or from the first event in it if that is recent.
  async function period() {
    const { since, until } = filterOf(query);
    const end = Date.parse(until) || Date.now();
    const whole = await read(Date.parse(since) || end - 1000 * DAY_S, end);
    const first = Date.parse(whole.items.find((bar) => bar.events)?.time);
    return !since && end - first < 500 * DAY_S ? read(Math.min(first, end - 600_000), end) : whole;
  }

  function show({ items, step }) {
    const [peak, total] = [
      Math.max(...items.map((bar) => bar.events)),
      items.reduce((sum, bar) => sum + bar.events, 0),
    ];
    const column = ({ time, events, real, false_alarm }) => {
      const href = events
        ? eventsLink({ ...query, hours: null, since: time, until: iso(Date.parse(time) + 1000 * step) })
        : null;
      const title = `${when(time)}: ${count(events, "event")}, ${real} real, ${false_alarm} false`;
      const part = (kind, number) => number > 0 && h(`i.${kind}`, { "--share": number / peak });
      return h(
        "a",
        { href, title, tabindex: -1 },
        part("open", events - real - false_alarm),
        part("bad", false_alarm),
        part("good", real),
      );
    };
    fill(bars, items.map(column));
    fill(axis, ticks(Date.parse(items[0].time), 1000 * step * items.length, element.clientWidth / TICK_PX));
    fill(scale, count(total, "event"), peak > 0 && `, at most ${peak.toLocaleString()} in ${span(step)}`);
  }

  element.refresh = every(5000, signal, () => period().then(show, () => {}));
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
