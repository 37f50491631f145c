// The filters above the events. They live in the address, so any view can be shared or bookmarked.

import { address, withQuery } from "../core/api.js";
import { h, options, set } from "../core/dom.js";
import { fleet } from "../core/fleet.js";
import { byName, when } from "../core/format.js";

const NAMES = ["site", "camera", "zone", "min_score", "verdict", "since", "until"];
const PERIODS = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];
const VERDICTS = [
  ["", "Any verdict"],
  ["none", "Not reviewed"],
  ["real", "Real"],
  ["false_alarm", "False alarms"],
];
const SCORES = [["", "Any score"], ...["0.7", "0.8", "0.9", "0.95"].map((score) => [score, `Score ${score} or more`])];

export const eventsLink = (query) => withQuery("#/events", { ...query, linked: null });

// What the API is asked, for what the address says.
export function filterOf(query) {
  const filter = Object.fromEntries(NAMES.map((name) => [name, query[name]]));
  return query.hours > 0
    ? { ...filter, since: new Date(Date.now() - 3_600_000 * Math.min(query.hours, 400_000)).toISOString() }
    : filter;
}

export function filterBar(query) {
  const go = (changes) => (location.hash = eventsLink({ ...query, ...changes }));
  const select = (label, changes) =>
    h("select", { "aria-label": label, onchange: ({ target }) => go(changes(target.value)) });
  const site = select("Site", (site) => ({ site, camera: null, zone: null }));
  const camera = select("Camera", (camera) => ({ camera, zone: null }));
  const zone = select("Zone", (zone) => ({ zone }));
  const period = select("Period", (hours) => ({ hours, since: null, until: null }));
  const score = select("Score", (min_score) => ({ min_score }));
  const verdict = select("Verdict", (verdict) => ({ verdict }));
  const date = h("input", {
    type: "date",
    "aria-label": "Day",
    title: "Show one day",
    onchange: ({ target }) => {
      const start = new Date(`${target.value}T00:00`);
      const end = new Date(start.getFullYear(), start.getMonth(), start.getDate() + 1);
      if (start.getFullYear() >= 1970) go({ hours: null, since: start.toISOString(), until: end.toISOString() });
    },
  });
  const between = [query.since, query.until].map((moment) => (Date.parse(moment) ? when(moment) : "…")).join(" to ");
  options(period, PERIODS, query.since || query.until ? between : (query.hours ?? ""));
  options(score, SCORES, query.min_score ?? "");
  options(verdict, VERDICTS, query.verdict ?? "");
  const download = (format, label) =>
    h(
      "a.button.quiet",
      { href: address("events/export", { ...filterOf(query), format, bom: format === "csv" }) },
      label,
    );
  const clear = h("a.button.quiet", { href: "#/events" }, "Clear");
  const element = h(
    "form.filters",
    site,
    camera,
    zone,
    score,
    verdict,
    period,
    date,
    clear,
    h("span.exports", download("csv", "CSV"), download("jsonl", "JSON Lines")),
  );
  element.isSet = [...NAMES, "hours"].some((name) => query[name]);
  set(clear, { hidden: !element.isSet });

  element.update = () => {
    const choices = (all, names) => [["", all], ...[...new Set(names)].sort(byName).map((name) => [name, name])];
    const ofSite = fleet.cameras.filter((one) => !query.site || one.site === query.site);
    const zones = ofSite
      .filter((one) => !query.camera || one.camera === query.camera)
      .flatMap((one) => one.zones.map((zone, at) => zone.name || `zone ${at + 1}`));
    options(
      site,
      choices(
        "All sites",
        fleet.sites.map((one) => one.site),
      ),
      query.site ?? "",
    );
    options(
      camera,
      choices(
        "All cameras",
        ofSite.map((one) => one.camera),
      ),
      query.camera ?? "",
    );
    options(zone, choices("All zones", zones), query.zone ?? "");
  };
  return element;
}
