// The bar at the top, and which page is shown under it.

import { every, get, send } from "./core/api.js";
import { chip, fill, h } from "./core/dom.js";
import { canOperate, fleet, health, isCurrent, onFleet } from "./core/fleet.js";
import { count, timeOfDay, when } from "./core/format.js";
import { unsavedVerdicts } from "./core/verdicts.js";
import { cameraPage } from "./views/camera.js";
import { camerasPage } from "./views/cameras.js";
import { eventsPage } from "./views/events.js";
import { sitesPage } from "./views/sites.js";
import { wallPage } from "./views/wall.js";

// Each takes the address's query and a signal that it is being left. The name is that of its tab.
const PAGES = {
  "": [wallPage, "wall"],
  events: [eventsPage, "events"],
  event: [eventsPage, "events"],
  cameras: [camerasPage, "cameras"],
  camera: [cameraPage, "cameras"],
  sites: [sitesPage, "sites"],
};

const part = (id) => document.getElementById(id);
let leave;
let alertsFailing = false;

function route() {
  const url = new URL(location.hash.slice(1), location.origin);
  const [, name, site, id] = url.pathname.split("/");
  const [page, tab] = Object.hasOwn(PAGES, name) ? PAGES[name] : PAGES[""];
  leave?.abort();
  leave = new AbortController();
  const linked = name === "event" ? { linked: `events/${site}/${id}` } : {};
  document
    .querySelector("main")
    .replaceChildren(page({ ...Object.fromEntries(url.searchParams), linked: null, ...linked }, leave.signal));
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.page === tab ? "page" : null;
}

function showSummary() {
  const tones = fleet.cameras.map((camera) => health(camera)[0]);
  const [live, warned, down] = ["good", "warn", "bad"].map((tone) => tones.filter((one) => one === tone).length);
  const silent = fleet.sites.filter((site) => site.state === "silent").length;
  fill(
    part("summary"),
    isCurrent()
      ? [
          silent > 0 && h("a", { href: "#/sites" }, chip("bad", `${count(silent, "site")} silent`)),
          alertsFailing && h("a", { href: "#/sites" }, chip("bad", "alerts failing")),
          down > 0 && h("a", { href: "#/?only=attention" }, chip("bad", `${down} down`)),
          warned > 0 && h("a", { href: "#/?only=attention" }, chip("warn", `${warned} impaired`)),
          chip(live ? "good" : "idle", `${live} of ${tones.length} live`),
          !canOperate() && chip("idle", "read only"),
        ]
      : chip(fleet.problem ? "bad" : "idle", fleet.problem ? "disconnected" : "connecting"),
  );
  const kept = unsavedVerdicts() ? ` Keep it open: ${count(unsavedVerdicts(), "verdict")} still to save.` : "";
  const since = fleet.loaded ? ` Nothing here is newer than ${when(fleet.readAt)}.` : "";
  fill(
    part("banner"),
    `${fleet.problem}${since} Check the aggregator's log, and this screen's network. This page keeps trying.${kept}`,
  );
  part("banner").hidden = !fleet.problem;
  part("clock").textContent = timeOfDay(Date.now());
  part("log-out").hidden = !fleet.session?.can_log_out;
}

part("log-out").addEventListener("click", () => send("DELETE", "session").then(() => location.reload()));
addEventListener("hashchange", route);
every(5000, undefined, async () => {
  const receivers = await get("receivers").catch(() => null);
  alertsFailing = Boolean(receivers?.items.some(({ problem, waiting }) => problem && waiting));
});
onFleet(undefined, showSummary);
route();
