// A camera's latest picture with its live trails. It looks live only while the picture on the screen really is.

import { fill, h, set } from "../core/dom.js";
import { fleet, health, isCurrent } from "../core/fleet.js";
import { sentence, span, when } from "../core/format.js";

const STALE_S = 15;

const watcher = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) target.setVisible(isIntersecting);
  },
  { rootMargin: "300px" },
);

export function preview(signal) {
  const image = h("img", { alt: "", draggable: "false" });
  const trails = h("svg.trails", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  const heads = h("div.heads");
  const notice = h("div.notice");
  const element = h("div.preview", h("div.picture", image, trails, heads), notice);
  let camera, visible, wanted, shownAt;

  image.addEventListener("load", () => {
    shownAt = wanted.takenAt;
    set(element, { "--ratio": image.naturalWidth / image.naturalHeight });
    element.update(camera);
  });

  element.setVisible = (now) => {
    visible = now;
    element.update(camera);
  };

  element.ageS = () => shownAt && (Date.now() - shownAt) / 1000;

  element.update = (latest) => {
    camera = latest;
    if (!camera) return;
    if (visible && camera.preview_url && image.complete && camera.preview_time !== wanted?.time) {
      wanted = { time: camera.preview_time, takenAt: fleet.readAt - 1000 * camera.preview_age_s };
      image.src = `${camera.preview_url}&v=${encodeURIComponent(camera.preview_time)}`;
    }
    const live = isCurrent() && camera.live && element.ageS() < Math.max(STALE_S, camera.preview_age_s + 5);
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
  signal.addEventListener("abort", () => watcher.unobserve(element));
  return element;
}
