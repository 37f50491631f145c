// The events under a filter, and their review.

import { get } from "../core/api.js";
import { blank, fill, h, keyed, set } from "../core/dom.js";
import { EventList, eventKey } from "../core/event-list.js";
import { onFleet } from "../core/fleet.js";
import { Reviewer } from "../core/reviewer.js";
import { eventCard } from "../parts/event.js";
import { eventsLink, filterBar, filterOf } from "../parts/filters.js";
import { review } from "../parts/review.js";
import { timeline } from "../parts/timeline.js";

export function eventsPage(query, signal) {
  const filter = filterOf(query);
  const filters = filterBar(query);
  const activity = timeline(query, signal);
  const events = new EventList(filter, {
    page: 50,
    most: 400,
    signal,
    changed: show,
    heard: (event) => reviewer.refresh(event),
  });
  const reviewer = new Reviewer(events, { changed: show, saved: activity.refresh });
  const newer = h("button.more", { hidden: true, onclick: () => events.reload() }, "Back to the newest");
  const older = h("button.more", { hidden: true, onclick: () => events.loadOlder() }, "Show older events");
  const [list, empty, absent] = [h("div.event-list"), h("div"), h("div")];
  const close = () => (history.state?.reviewing ? history.back() : page.classList.remove("reviewing"));
  const detail = review(reviewer, close);
  const page = h(
    "div.events-page",
    filters,
    activity,
    h("div.column", newer, empty, list, older),
    h("div.detail", absent, detail),
  );
  const showList = keyed(list, eventKey, card);
  let begun = Boolean(query.linked);
  let unshown = null;

  // On a phone the review takes the list's place, and the browser's Back returns to the list.
  addEventListener("popstate", () => page.classList.toggle("reviewing", Boolean(history.state?.reviewing)), { signal });

  function card() {
    const element = eventCard();
    const update = element.update;
    element.update = (event) => {
      update(event);
      element.ariaCurrent = eventKey(event) === events.pinned ? "true" : null;
      element.onclick = (click) => {
        if (click.ctrlKey || click.metaKey || click.shiftKey) return;
        click.preventDefault();
        if (!absent.parentElement.offsetParent) history.pushState({ reviewing: true }, "");
        page.classList.add("reviewing");
        reviewer.select(event);
      };
    };
    return element;
  }

  function show({ moved } = {}) {
    if (!begun && events.items.length) {
      begun = true;
      return reviewer.select(events.items[0]);
    }
    filters.update();
    showList(events.items);
    set(newer, { hidden: !events.missedNewer });
    set(older, { hidden: !events.hasOlder });
    set(detail, { hidden: !reviewer.selected });
    if (reviewer.selected) detail.update(reviewer.selected);
    fill(empty, !events.items.length && nothing());
    fill(absent, !reviewer.selected && (reviewer.finished ? finished() : unshown?.()));
    if (moved) list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  function finished() {
    const buttons = [
      h("button", { onclick: () => reviewer.undo() }, "Take the last one back"),
      h("button.back", { onclick: close }, "List"),
    ];
    return blank(
      "Everything here has a verdict",
      "When a new event comes, choose it or press J.",
      h("span.row", buttons),
    );
  }

  function nothing() {
    if (events.problem) return blank("The events cannot be shown", events.problem);
    if (!events.loaded) return blank("Loading events…");
    if (!filters.isSet)
      return blank(
        "Nothing has moved yet",
        "Events appear here within a second or two. The ",
        h("a", { href: "#/" }, "wall"),
        " shows whether the cameras are live.",
      );
    return blank(
      query.verdict === "none" ? "Nothing here is left to review" : "No event matches",
      "New ones that do will appear here. Or ",
      h("a", { href: "#/events" }, "clear the filters"),
      ".",
    );
  }

  const KEYS = {
    j: () => reviewer.step(1),
    arrowdown: () => reviewer.step(1),
    k: () => reviewer.step(-1),
    arrowup: () => reviewer.step(-1),
    r: () => reviewer.judge("real"),
    f: () => reviewer.judge("false_alarm"),
    z: () => reviewer.undo(),
  };

  function onKey(press) {
    const [key, modified] = [press.key.toLowerCase(), press.ctrlKey || press.metaKey || press.altKey];
    if (!Object.hasOwn(KEYS, key) || modified || press.target.matches("input, select")) return;
    press.preventDefault();
    // A key that is held down may run through the list, but not judge it.
    if (!(press.repeat && "rfz".includes(key))) KEYS[key]();
  }

  function cannotShow(error) {
    const why =
      error.status === 404
        ? "Retention may have deleted it: only events with a verdict are kept for good."
        : `${error.message} Reload to try again.`;
    unshown = () =>
      blank("This event cannot be shown", why, " ", h("a", { href: eventsLink({}) }, "See the latest"), ".");
    show();
  }

  if (query.linked) {
    page.classList.add("reviewing");
    get(query.linked).then((event) => reviewer.select(event, true), cannotShow);
  }
  addEventListener("keydown", onKey, { signal });
  onFleet(signal, show);
  return page;
}
