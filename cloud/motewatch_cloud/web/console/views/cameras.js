// Every camera's health and false alarms, the worst first.

import { every, get, withQuery } from "../core/api.js";
import { blank, chip, fill, h, options, table } from "../core/dom.js";
import { cameraKey, cameraLink, fleet, health, onFleet } from "../core/fleet.js";
import { sentence, span } from "../core/format.js";
import { eventsLink } from "../parts/filters.js";

const PERIODS = [
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];
const URGENCY = ["bad", "warn", "good", "idle"];

export function periodSelect(path, query) {
  const select = h("select", {
    "aria-label": "Period",
    onchange: () => (location.hash = withQuery(path, { ...query, hours: select.value })),
  });
  options(select, PERIODS, query.hours ?? "24");
  return select;
}

// With no verdicts at all, a rate of nought would only say that nobody has looked.
export const rateOf = (tally) =>
  tally?.per_hour == null || (tally.events && !tally.real && !tally.false_alarms) ? null : tally.per_hour;
export const shownRate = (rate) => (rate == null ? "–" : rate.toFixed(rate < 10 ? 2 : 0));

export function camerasPage(query, signal) {
  const body = h("div");
  let tallies = new Map();

  function show() {
    const rows = fleet.cameras.map((camera) => ({
      camera,
      tally: tallies.get(cameraKey(camera)),
      urgency: URGENCY.indexOf(health(camera)[0]),
    }));
    rows.sort((a, b) => a.urgency - b.urgency || (rateOf(b.tally) ?? -1) - (rateOf(a.tally) ?? -1));
    const worst = Math.max(...rows.map(({ tally }) => rateOf(tally) ?? 0)) || 1;
    const cells = rows.map(({ camera, tally }) => {
      const unreviewed = tally ? tally.events - tally.real - tally.false_alarms : 0;
      const skipped = camera.frames_skipped / (camera.frames_skipped + camera.frames_analysed);
      const place = { site: camera.site, camera: camera.camera, hours: query.hours ?? 24 };
      return [
        h("a", { href: cameraLink(camera) }, h("strong", camera.camera)),
        camera.site,
        h(
          "span.status",
          chip(...health(camera)),
          h(
            "span.dim",
            sentence(camera.problem) || (skipped > 0.05 && `Has skipped ${Math.round(100 * skipped)}% of its frames`),
          ),
        ),
        h("span.rate", h("b", shownRate(rateOf(tally))), h("i", { "--share": (rateOf(tally) ?? 0) / worst })),
        String(tally?.false_alarms ?? 0),
        String(tally?.real ?? 0),
        unreviewed ? h("a", { href: eventsLink({ ...place, verdict: "none" }) }, unreviewed.toLocaleString()) : "0",
        span(3600 * (tally?.watched_hours ?? 0)),
      ];
    });
    const headings = ["Camera", "Site", "Health", "False alarms per hour", "False", "Real", "To review", "Watched"];
    fill(
      body,
      cells.length
        ? table(headings, cells)
        : fleet.loaded
          ? blank("No cameras yet", "Give an agent a source, or use ", h("code", "motewatch fleet add"), ".")
          : blank("Loading the cameras…"),
    );
  }

  every(5000, signal, async () => {
    const answer = await get("false-alarms", { hours: query.hours }).catch(() => null);
    if (answer) tallies = new Map(answer.items.map((tally) => [cameraKey(tally), tally]));
    show();
  });
  onFleet(signal, show);
  const note = h(
    "p.dim",
    "The rate counts verdicts, so events still to review may hide more. Open a camera to see where they cluster, and mask the place.",
  );
  return h(
    "div.page",
    h("section.panel", h("header", h("h2", "Cameras"), periodSelect("#/cameras", query)), note, body),
  );
}
