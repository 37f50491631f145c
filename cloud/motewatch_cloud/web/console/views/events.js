// The events under a filter, and their review.

import { eventPath, get, send } from "../core/api.js";
import { blank, fill, h, keyed, set, toast } from "../core/dom.js";
import { EventList, eventKey } from "../core/event-list.js";
import { canOperate, onFleet } from "../core/fleet.js";
import { eventCard } from "../parts/event.js";
import { eventsLink, filterBar, filterOf } from "../parts/filters.js";
import { review } from "../parts/review.js";
import { timeline } from "../parts/timeline.js";

const DAY_MS = 86_400_000;

export function eventsPage(query, signal) {
  const filter = filterOf(query);
  const filters = filterBar(query);
  const activity = timeline(
    filter,
    period,
    (from, to) =>
      eventsLink({ ...query, hours: null, since: new Date(from).toISOString(), until: new Date(to).toISOString() }),
    signal,
  );
  const newer = h("button.more", { hidden: true, onclick: () => events.reload() }, "Back to the newest");
  const older = h("button.more", { hidden: true, onclick: () => events.loadOlder() }, "Show older events");
  const [list, empty, absent] = [h("div.event-list"), h("div"), h("div")];
  const detail = review(judge, () => page.classList.remove("reviewing"));
  const page = h(
    "div.events-page",
    filters,
    activity,
    h("div.column", newer, empty, list, older),
    h("div.detail", absent, detail),
  );
  const showList = keyed(list, eventKey, card);
  const events = new EventList(filter, { page: 50, most: 400, signal, changed: show, heard: refresh });
  const judged = [];
  // It never moves by itself: a key meant for one event must not land on another.
  let selected = null;
  let saving = Promise.resolve();

  function period() {
    const end = Date.parse(filter.until) || Date.now();
    const oldest = events.loaded && !events.hasOlder && Date.parse(events.items.at(-1)?.time);
    // With no period asked for: a day, or less for a system that is younger than that.
    const usual = oldest > end - DAY_MS ? Math.min(oldest, end - DAY_MS / 96) : end - DAY_MS;
    return [query.hours > 0 ? end - 3_600_000 * query.hours : Date.parse(filter.since) || usual, end];
  }

  function card() {
    const element = eventCard();
    const update = element.update;
    element.update = (event) => {
      update(event);
      element.ariaCurrent = selected && eventKey(event) === eventKey(selected) ? "true" : null;
      element.onclick = (click) => {
        if (click.ctrlKey || click.metaKey || click.shiftKey) return;
        click.preventDefault();
        page.classList.add("reviewing");
        select(event);
      };
    };
    return element;
  }

  function refresh(event) {
    if (selected && eventKey(event) === eventKey(selected)) selected = event;
  }

  function select(event) {
    [selected, events.pinned] = [event, eventKey(event)];
    fill(absent);
    show();
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  async function step(by) {
    const place = () => events.items.findIndex((event) => selected && eventKey(event) === eventKey(selected));
    if (by > 0 && events.hasOlder && place() >= events.items.length - 1) await events.loadOlder();
    const next = events.items[Math.max(place() + by, 0)];
    if (next) select(next);
  }

  // Shown at once and saved in order. One that cannot be saved is taken back, and said so.
  function record(event, verdict) {
    const apply = (latest) => {
      events.take(latest);
      refresh(latest);
      show();
    };
    apply({ ...event, verdict });
    saving = saving
      .then(() => send("PUT", `${eventPath(event)}/verdict`, { verdict }))
      .then(activity.refresh, (error) => {
        apply(event);
        toast(`The verdict on ${event.camera} was not saved. ${error.message}`);
      });
  }

  function judge(verdict) {
    if (!selected) return;
    if (!canOperate()) return toast("This login may only read. Log in with the operator's token to give verdicts.");
    judged.push(selected);
    record(selected, verdict);
    if (verdict) step(1);
  }

  function undo() {
    const before = judged.pop();
    if (!before) return;
    select(events.items.find((event) => eventKey(event) === eventKey(before)) ?? before);
    record(selected, before.verdict);
  }

  let wasLoaded = false;

  function show() {
    if (!selected && !query.linked && events.items.length) return select(events.items[0]);
    if (events.loaded && !wasLoaded) activity.refresh();
    wasLoaded = events.loaded;
    filters.update();
    showList(events.items);
    set(newer, { hidden: !events.missedNewer });
    set(older, { hidden: !events.hasOlder });
    set(detail, { hidden: !selected });
    if (selected) detail.update(selected);
    fill(empty, !events.items.length && nothing());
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
    j: () => step(1),
    arrowdown: () => step(1),
    k: () => step(-1),
    arrowup: () => step(-1),
    r: () => judge("real"),
    f: () => judge("false_alarm"),
    z: undo,
  };
  addEventListener(
    "keydown",
    (press) => {
      const key = press.key.toLowerCase();
      if (
        !Object.hasOwn(KEYS, key) ||
        press.ctrlKey ||
        press.metaKey ||
        press.altKey ||
        press.target.matches("input, select")
      )
        return;
      press.preventDefault();
      // A key that is held down may run through the list, but not judge it.
      if (!(press.repeat && "rfz".includes(key))) KEYS[key]();
    },
    { signal },
  );

  if (query.linked) {
    page.classList.add("reviewing");
    get(query.linked).then(select, (error) => {
      const why =
        error.status === 404
          ? "Retention may have deleted it: only events with a verdict are kept for good."
          : `${error.message} Reload to try again.`;
      fill(absent, blank("This event cannot be shown", why, " ", h("a", { href: "#/events" }, "See the latest"), "."));
    });
  }
  onFleet(signal, show);
  return page;
}
