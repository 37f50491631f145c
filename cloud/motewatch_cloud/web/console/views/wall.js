// Every camera by site, with the latest events beside them.

import { blank, chip, fill, h, keyed, set } from "../core/dom.js";
import { EventList, eventKey } from "../core/event-list.js";
import { cameraKey, cameraLink, fleet, health, isCurrent, onFleet } from "../core/fleet.js";
import { count, span } from "../core/format.js";
import { eventCard } from "../parts/event.js";
import { preview } from "../parts/preview.js";

const [SMALLEST_PX, SCROLLED_PX] = [110, 170];

export function wallPage(query, signal) {
  const [sites, noSites, latest, noEvents] = [h("div.sites"), h("div"), h("div.event-list"), h("div")];
  const wall = h("section.wall", noSites, sites);
  const rail = h(
    "aside.rail",
    h("header", h("h2", "Latest events"), h("a", { href: "#/events?verdict=none" }, "Review ›")),
    noEvents,
    latest,
  );
  const wanted = (camera) => !query.only || health(camera)[0] !== "good" || camera.trails.length > 0;
  const showSites = keyed(
    sites,
    ({ site }) => site,
    () => siteGroup(wanted, signal),
  );
  const showEvents = keyed(latest, eventKey, eventCard);
  const events = new EventList({ site: query.site }, { page: 20, most: 20, signal, changed: show });
  let layout;

  function show() {
    const ofSite = fleet.sites.filter(({ site }) => !query.site || site === query.site);
    const shown = query.only
      ? ofSite.filter(({ site }) => fleet.cameras.some((one) => one.site === site && wanted(one)))
      : ofSite;
    showSites(shown);
    showEvents(events.items);
    fill(
      noSites,
      (query.site || query.only) &&
        h(
          "p.scope",
          query.only ? "Only cameras with trouble or an open event. " : "",
          h("a", { href: "#/" }, "Show all"),
        ),
      !ofSite.length &&
        (fleet.loaded
          ? blank(
              "No site has reported yet",
              "Start an agent with ",
              h("code", "motewatch agent"),
              " and this aggregator's Redis, and it appears here. To look around first, run ",
              h("code", "motewatch demo"),
              ".",
            )
          : blank("Loading the cameras…")),
    );
    fill(
      noEvents,
      !events.items.length &&
        (events.loaded
          ? blank("Nothing has moved yet", "Events appear here within a second or two.")
          : blank("Loading events…")),
    );
    const now = [fleet.cameras.filter(wanted).map(cameraKey), shown.length, wall.clientWidth, wall.clientHeight].join();
    if (now !== layout) fit();
    layout = now;
  }

  // The largest tiles with which a wall screen needs no scrolling.
  function fit() {
    const scrolls = () => wall.scrollHeight > wall.clientHeight;
    for (let columns = query.only ? 3 : 1; columns <= sites.clientWidth / SMALLEST_PX; columns++) {
      set(sites, { "--columns": columns });
      if (!scrolls()) break;
    }
    if (scrolls()) set(sites, { "--columns": Math.max(Math.floor(sites.clientWidth / SCROLLED_PX), 1) });
    const cells = [...sites.querySelectorAll(".cell:not([hidden])")];
    const startRows = cells.map((cell) => cell.offsetLeft === cells[0].offsetLeft);
    cells.forEach((cell, at) => {
      cell.classList.toggle("starts-row", startRows[at]);
      // How many of its site's cells a heading may run over.
      let run = 1;
      while (cells[at + run]?.parentElement === cell.parentElement && !startRows[at + run]) run++;
      set(cell, { "--run": run });
    });
  }

  const resizing = new ResizeObserver(show);
  resizing.observe(wall);
  signal.addEventListener("abort", () => resizing.disconnect());
  onFleet(signal, show);
  return h("div.wall-page", wall, rail);
}

function siteGroup(wanted, signal) {
  const [heading, tiles, bare] = [h("header"), h("div.tiles"), h("div.cell", h("p.tile.blank", "No cameras"))];
  const element = h("section.site", tiles, bare);
  const showTiles = keyed(tiles, cameraKey, () => cell(signal));
  element.update = (site) => {
    const cameras = fleet.cameras.filter((camera) => camera.site === site.site);
    const live = cameras.filter((camera) => health(camera)[0] === "good").length;
    const silent = isCurrent() && site.state === "silent";
    const quietS = Math.max(
      site.silence_s,
      ...site.agents
        .filter(({ state }) => state === "silent")
        .map((agent) => site.silence_s + (Date.parse(site.last_contact) - Date.parse(agent.last_contact)) / 1000),
    );
    const waiting = site.agents.reduce((sum, agent) => sum + agent.spool_records, 0);
    fill(
      heading,
      h("h2", h("a", { href: `#/?site=${encodeURIComponent(site.site)}`, title: "Show only this site" }, site.site)),
      silent
        ? chip("bad", `silent for ${span(quietS)}`)
        : isCurrent() && cameras.length > 0 && h("span.dim", `${live} of ${cameras.length} live`),
      !silent && waiting > 100 && chip("warn", `${count(waiting, "record")} to come`),
    );
    showTiles(cameras.filter(wanted));
    // Sites run on from one to the next, to fill the screen. Each has its heading over its first camera.
    bare.hidden = cameras.length > 0;
    const first = tiles.firstElementChild ?? bare;
    if (heading.parentElement !== first) first.prepend(heading);
  };
  return element;
}

function cell(signal) {
  const [picture, name, age] = [preview(signal), h("strong"), h("span.age")];
  const tile = h("a.tile", picture, h("p.caption", h("i.dot"), name, age));
  const element = h("div.cell", tile);
  picture.addEventListener("shown", () => fill(age, picture.dataset.live === "true" && span(picture.ageS())));
  element.update = (camera) => {
    const [tone, word] = health(camera);
    set(tile, {
      href: cameraLink(camera),
      "data-tone": tone,
      title: `${camera.site} / ${camera.camera}: ${camera.problem || word}`,
    });
    set(element, { "data-site": camera.site });
    fill(name, camera.camera);
    picture.update(camera);
  };
  return element;
}
