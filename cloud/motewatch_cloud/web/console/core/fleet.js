// The sites and cameras, kept fresh for every page.

import { every, get, withQuery } from "./api.js";
import { byName, sentence } from "./format.js";

export const fleet = Object.assign(new EventTarget(), {
  loaded: false,
  problem: "",
  readAt: 0,
  session: null,
  sites: [],
  cameras: [],
  openEvents: new Set(),
});

const SESSION_MS = 3_600_000;
const TRUSTED_MS = 8000;

export const canOperate = () => fleet.session?.role === "operator";
export const isCurrent = () => !fleet.problem && Date.now() - fleet.readAt < TRUSTED_MS;
export const cameraKey = ({ site, camera }) => `${site}/${camera}`;
export const cameraLink = ({ site, camera }) => withQuery("#/camera", { site, camera });

// Calls `show` now and each second, answer or no answer, so that ages go on rising.
export function onFleet(signal, show) {
  fleet.addEventListener("change", show, { signal });
  show();
}

// The tone and the word for a camera's state.
export function health(camera) {
  if (!isCurrent()) return ["idle", "unknown"];
  if (camera.state === "ok") return camera.live ? ["good", "live"] : ["warn", "no picture"];
  return [{ degraded: "warn", connecting: "warn", finished: "idle" }[camera.state] ?? "bad", camera.state];
}

let sessionAt = 0;

export const refreshFleet = every(1000, undefined, async () => {
  try {
    const askedAt = Date.now();
    if (askedAt - sessionAt > SESSION_MS) [fleet.session, sessionAt] = [await get("session"), askedAt];
    const status = await get("status");
    // Every site would seem silent, and none is to blame.
    if (status.problem) throw new Error(`${sentence(status.problem)}. Events wait at their sites.`);
    const [sites, cameras] = await Promise.all([get("sites"), get("cameras")]);
    Object.assign(fleet, {
      loaded: true,
      problem: "",
      readAt: askedAt,
      sites: sites.items.sort((a, b) => byName(a.site, b.site)),
      cameras: cameras.items.sort((a, b) => byName(a.site, b.site) || byName(a.camera, b.camera)),
      openEvents: new Set(cameras.items.flatMap((camera) => camera.trails.map((trail) => trail.event_id))),
    });
  } catch (error) {
    fleet.problem = error.message;
  }
  fleet.dispatchEvent(new Event("change"));
});

setInterval(() => isCurrent() || fleet.dispatchEvent(new Event("change")), 1000);
