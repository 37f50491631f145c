// One camera: its picture, where its false alarms cluster, and its zones.

import { every, get } from "../core/api.js";
import { blank, chip, fill, h, keyed, set, terms } from "../core/dom.js";
import { EventList, eventKey } from "../core/event-list.js";
import { cameraKey, fleet, health, onFleet } from "../core/fleet.js";
import { span } from "../core/format.js";
import { eventCard } from "../parts/event.js";
import { eventsLink } from "../parts/filters.js";
import { heatMap } from "../parts/heat.js";
import { preview } from "../parts/preview.js";
import { zoneEditor } from "../parts/zone-editor.js";
import { periodSelect, rateOf, shownRate } from "./cameras.js";

export function cameraPage(query, signal) {
  const place = { site: query.site ?? "", camera: query.camera ?? "" };
  const [picture, heat, editor] = [preview(signal), heatMap(), zoneEditor(place, signal)];
  const [state, age, absent, figures, latest] = [
    h("span"),
    h("span.dim"),
    h("div"),
    h("dl.facts"),
    h("div.event-list"),
  ];
  const none = h("p.dim");
  const showEvents = keyed(latest, eventKey, eventCard);
  const events = new EventList(place, { page: 6, most: 6, signal, changed: show });
  let trails = [],
    painted;

  picture.querySelector(".picture").append(heat, editor.layer);
  picture.addEventListener("shown", () => {
    fill(age, picture.dataset.live === "true" && `picture ${span(picture.ageS())} old`);
    const ratio = Number(picture.style.getPropertyValue("--ratio")) || 16 / 9;
    if (painted?.trails !== trails || painted.ratio !== ratio) heat.update(trails, ratio);
    painted = { trails, ratio };
  });

  function show() {
    const camera = fleet.cameras.find((one) => cameraKey(one) === cameraKey(place));
    const advice = [
      "It has been removed from its agent, or its site has been forgotten. ",
      h("a", { href: eventsLink(place) }, "Its events"),
      " are still there.",
    ];
    fill(
      absent,
      !camera && (fleet.loaded ? blank("This camera is not on the wall", ...advice) : blank("Loading the camera…")),
    );
    fill(state, camera && chip(...health(camera)));
    set(picture, { hidden: !camera });
    picture.update(camera);
    editor.update(camera);
    showEvents(events.items);
    fill(none, events.loaded && !events.items.length && "Nothing has moved here yet.");
  }

  every(5000, signal, async () => {
    const asked = { ...place, hours: query.hours };
    const answers = await Promise.all([get("false-alarms", asked), get("false-alarms/map", asked)]).catch(() => null);
    if (!answers) return;
    const tally = answers[0].items[0];
    const linked = (verdict, number = 0) =>
      h("a", { href: eventsLink({ ...asked, hours: query.hours ?? 24, verdict }) }, String(number));
    const rows = {
      "Per hour": shownRate(rateOf(tally)),
      False: linked("false_alarm", tally?.false_alarms),
      Real: linked("real", tally?.real),
      "To review": linked("none", tally && tally.events - tally.real - tally.false_alarms),
      Watched: span(3600 * (tally?.watched_hours ?? 0)),
    };
    fill(figures, terms(rows));
    trails = answers[1].trails;
    show();
  });

  onFleet(signal, show);
  const toggle = h("input", { type: "checkbox", checked: true, onchange: () => (heat.hidden = !toggle.checked) });
  const alarms = h(
    "section.panel",
    h("header", h("h3", "False alarms"), periodSelect("#/camera", query)),
    figures,
    h("label.dim", toggle, " Show on the picture where they cluster"),
  );
  const recent = h(
    "section.panel",
    h("header", h("h3", "Latest events"), h("a", { href: eventsLink(place) }, "All ›")),
    latest,
    none,
  );
  return h(
    "div.camera-page",
    h("section.stage", h("header", h("h2", place.camera, h("span.dim", place.site)), state, age), absent, picture),
    h("aside", editor, alarms, recent),
  );
}
