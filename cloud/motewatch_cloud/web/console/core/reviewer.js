// Which event is under review, and what a verdict does. The selection never moves by itself: a key that was meant for
// one event must not land on another.

import { eventPath, get } from "./api.js";
import { toast } from "./dom.js";
import { eventKey } from "./event-list.js";
import { canOperate } from "./fleet.js";
import { saveVerdict } from "./verdicts.js";

const READ_AHEAD = 15;

export class Reviewer {
  selected = null;
  // Every event in the list has a verdict, and none is selected.
  finished = false;

  #judged = [];
  #reading = null;

  constructor(events, { changed, saved }) {
    Object.assign(this, { events, changed, saved });
  }

  get canUndo() {
    return this.#judged.length > 0;
  }

  // With `stays`, as for an event that was opened by its link, a verdict does not move on.
  select(event, stays = false) {
    Object.assign(this, { selected: event, stays, finished: false });
    this.events.pinned = event && eventKey(event);
    if (this.#place() >= Math.max(this.events.items.length - READ_AHEAD, 0)) this.#readAhead();
    this.changed({ moved: true });
  }

  refresh(event) {
    if (this.selected && eventKey(event) === eventKey(this.selected)) this.selected = event;
  }

  step(by) {
    const next = this.events.items[Math.max(this.#place() + by, 0)];
    if (next) this.select(next);
  }

  async judge(verdict) {
    const event = this.selected;
    if (!event) return;
    if (!canOperate()) return toast("This login may only read. Log in with the operator's token to give verdicts.");
    this.#judged.push({ event, verdict });
    this.#record(event, verdict);
    // Changing a verdict, or taking it back, is looked at before moving on.
    if (this.stays || event.verdict || !verdict) return;
    const waiting = () => this.events.items.find((one, at) => !one.verdict && at > this.#place(event));
    if (!waiting() && this.events.hasOlder) {
      this.select(null); // Until the next page is here, there is nothing for a key to land on.
      await this.#readAhead();
      if (this.selected) return;
    }
    this.select(waiting() ?? this.events.items.findLast((one) => !one.verdict) ?? null);
    this.finished = !this.selected;
    this.changed({});
  }

  undo() {
    if (!this.canUndo) return;
    const { event, verdict } = this.#judged.pop();
    this.select({ ...(this.events.items[this.#place(event)] ?? event), verdict }, this.stays);
    this.#record(this.selected, event.verdict);
  }

  #place(event = this.selected) {
    return this.events.items.findIndex((one) => event && eventKey(one) === eventKey(event));
  }

  #readAhead() {
    if (this.events.hasOlder) this.#reading ??= this.events.loadOlder().finally(() => (this.#reading = null));
    return this.#reading;
  }

  // Shown at once. One that is refused is taken back, and said so.
  #record(event, verdict) {
    const show = (latest) => {
      this.events.take(latest);
      this.refresh(latest);
      this.changed({});
    };
    show({ ...event, verdict });
    saveVerdict(event, verdict).then(this.saved, async (error) => {
      this.#judged = this.#judged.filter((one) => eventKey(one.event) !== eventKey(event));
      toast(`Your verdict on ${event.camera} at ${event.site} was not saved. ${error.message}`);
      show(await get(eventPath(event)).catch(() => event));
    });
  }
}
