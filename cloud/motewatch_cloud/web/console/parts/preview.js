// A camera's latest picture with its live trails. It looks live only while the picture on the screen really is.

import { fill, h, set } from "../core/dom.js";
import { fleet, health, isCurrent } from "../core/fleet.js";
import { sentence, span, when } from "../core/format.js";

const STALE_S = 15;
const LOAD_MS = 20_000;
const AT_ONCE = 3;

const shown = new Set();
let loading = 0;

const watcher = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) isIntersecting ? shown.add(target) : shown.delete(target);
    loadNext();
  },
  { rootMargin: "300px" },
);

// A few at a time, the longest unrenewed first, so that on a slow link pictures do not crowd out events and health.
function loadNext() {
  const behind = [...shown].filter((element) => element.isBehind()).sort((a, b) => a.askedAt - b.askedAt);
  for (const element of behind.slice(0, AT_ONCE - loading)) {
    loading++;
    element.load().finally(() => {
      loading--;
      loadNext();
    });
  }
}

fleet.addEventListener("change", () => setTimeout(loadNext));

export function preview(signal) {
  const image = h("img", { alt: "", draggable: "false" });
  const trails = h("svg.trails", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  const heads = h("div.heads");
  const notice = h("div.notice");
  const element = h("div.preview", h("div.picture", image, trails, heads), notice);
  let camera, askedFor, shownAt, busy;

  element.askedAt = 0;
  element.isBehind = () => !busy && camera?.preview_url && camera.preview_time !== askedFor;

  element.load = async () => {
    const takenAt = fleet.readAt - 1000 * camera.preview_age_s;
    [busy, askedFor, element.askedAt] = [true, camera.preview_time, Date.now()];
    const loaded = await new Promise((resolve) => {
      [image.onload, image.onerror] = [() => resolve(true), () => resolve(false)];
      setTimeout(resolve, LOAD_MS, false);
      image.src = `${camera.preview_url}&v=${encodeURIComponent(askedFor)}`;
    });
    [busy, shownAt] = [false, loaded ? takenAt : undefined];
    if (loaded) set(element, { "--ratio": image.naturalWidth / image.naturalHeight });
    element.update(camera);
  };

  element.ageS = () => shownAt && (Date.now() - shownAt) / 1000;

  element.update = (latest) => {
    camera = latest;
    if (!camera) return;
    const live = isCurrent() && camera.live && element.ageS() < camera.preview_age_s + STALE_S;
    const [tone, word] = health(camera);
    set(element, { "data-live": String(live), "data-tone": tone });
    const last = camera.preview_time
      ? `Last picture ${when(camera.preview_time)}, ${span(camera.preview_age_s + (Date.now() - fleet.readAt) / 1000)} ago`
      : "No picture yet";
    const why = isCurrent() ? sentence(camera.problem) : "The console is disconnected";
    if (tone === "good") fill(notice, !live && h("span", "Loading the picture…"));
    else fill(notice, h("strong", word), why && h("span", why), !live && h("span", last));
    const paths = live ? camera.trails.filter(({ points }) => points.length) : [];
    fill(
      trails,
      paths.map(({ points }) => h("polyline", { points: points.join(" ") })),
    );
    fill(
      heads,
      paths.map(({ points }) => h("i", { "--x": points.at(-1)[0], "--y": points.at(-1)[1] })),
    );
    element.classList.toggle("active", paths.length > 0);
    element.dispatchEvent(new Event("shown"));
  };

  watcher.observe(element);
  signal.addEventListener("abort", () => {
    watcher.unobserve(element);
    shown.delete(element);
  });
  return element;
}
