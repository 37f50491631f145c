// The newest events under a filter, kept up to date by the live feed.

import { address, get } from "./api.js";

const RETRY_MS = 2000;
const RESUME_MS = 600_000;
const STALLED_MS = 15_000;
const REDRAW_MS = 100;

export const eventKey = (event) => `${event.site}/${event.id}`;

export class EventList {
  items = [];
  loaded = false;
  problem = "";
  hasOlder = false;
  // Set when new events had to be left out, because making room would have dropped `pinned`.
  missedNewer = false;
  pinned = null;

  #cursor;
  #source;
  #lastId;
  #heardAt;
  #redraw;
  #retry;

  constructor(filter, { page, most, signal, changed, heard = () => {} }) {
    Object.assign(this, { filter, page, most, signal, changed, heard });
    // A browser has six connections for all its tabs, and a feed holds one.
    document.addEventListener("visibilitychange", () => this.#listen(), { signal });
    signal.addEventListener("abort", () => this.#listen());
    this.#listen();
  }

  async loadOlder() {
    // After old ones have been dropped the server's cursor lies too far on, so the time takes its place.
    const from = this.#cursor
      ? { cursor: this.#cursor }
      : { until: new Date(Date.parse(this.items.at(-1).time) + 1).toISOString() };
    await this.#load(from, () => (this.items = this.items.slice(-(this.most - this.page))));
  }

  reload() {
    return this.#load({}, () => {
      this.items = [];
      this.missedNewer = false;
    });
  }

  // An event that no longer has the verdict asked for stays, so that a slip of the finger can be seen and undone.
  take(event) {
    const at = this.items.findIndex((known) => known.id === event.id && known.site === event.site);
    if (at >= 0) {
      if (event.revision >= this.items[at].revision) this.items[at] = event;
    } else if (this.#belongs(event)) {
      this.#insert(event);
    }
    this.#announce();
  }

  #belongs(event) {
    const wanted = this.filter.verdict;
    const fits = !wanted || wanted === (event.verdict ?? "none") || (wanted === "any" && event.verdict);
    return fits && !(this.hasOlder && Date.parse(event.time) < Date.parse(this.items.at(-1)?.time));
  }

  #insert(event) {
    if (this.items.length >= this.most) {
      if (eventKey(this.items.at(-1)) === this.pinned) this.missedNewer = true;
      if (this.missedNewer) return;
      this.items.pop();
      [this.hasOlder, this.#cursor] = [true, null];
    }
    const before = this.items.findIndex((known) => Date.parse(known.time) <= Date.parse(event.time));
    this.items.splice(before < 0 ? this.items.length : before, 0, event);
  }

  async #load(from, makeRoom) {
    try {
      const answer = await get("events", { ...this.filter, limit: this.page, ...from });
      const length = this.items.length;
      makeRoom();
      if (this.items.length && this.items.length < length) this.missedNewer = true;
      const known = new Set(this.items.map(eventKey));
      this.items.push(...answer.items.filter((event) => !known.has(eventKey(event))));
      Object.assign(this, { loaded: true, problem: "", hasOlder: Boolean(answer.next) });
      this.#cursor = answer.next;
    } catch (error) {
      this.problem = error.message;
    }
    this.#announce();
  }

  #listen() {
    this.#source?.close();
    clearTimeout(this.#retry);
    if (this.signal.aborted || document.hidden) return;
    const resumes = this.loaded && !this.problem && Date.now() - this.#heardAt < RESUME_MS;
    // The list is read once the feed is open, and what comes meanwhile is held back, so nothing falls between them.
    let reading = Promise.resolve();
    const source = new EventSource(
      address("feed", { ...this.filter, verdict: null, after: resumes ? this.#lastId : null }),
    );
    const again = () => {
      source.close();
      clearTimeout(this.#retry);
      this.#retry = setTimeout(() => this.#listen(), RETRY_MS);
    };
    // The server speaks every few seconds, so a quiet feed is a broken one, whatever the socket thinks.
    const expectMore = () => {
      clearTimeout(this.#retry);
      this.#retry = setTimeout(() => this.#listen(), STALLED_MS);
    };
    const note = (message) => {
      [this.#lastId, this.#heardAt] = [message.lastEventId, Date.now()];
      expectMore();
    };
    expectMore();
    source.addEventListener("alive", note);
    source.addEventListener("notice", note);
    source.addEventListener("ready", (message) => {
      note(message);
      if (!resumes) reading = this.reload().then(() => this.problem && again());
    });
    source.addEventListener("event", async (message) => {
      note(message);
      await reading;
      const event = JSON.parse(message.data);
      this.take(event);
      this.heard(event);
    });
    source.addEventListener("error", () => {
      if (!this.loaded) this.reload(); // Which finds out why.
      again();
    });
    this.#source = source;
  }

  #announce() {
    this.#redraw ??= setTimeout(() => {
      this.#redraw = null;
      if (!this.signal.aborted) this.changed();
    }, REDRAW_MS);
  }
}
