// Whatever comes from a site is put on the page as text, never as markup.

const PAGE = 48;
const MOST_SHOWN = 960;
const STALE_S = 15;

let wanted = PAGE;

async function get(path) {
  const response = await fetch(new URL(`/api/v1/${path}`, location.origin), { signal: AbortSignal.timeout(8000) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

// Keeps each item's element from one refresh to the next, so that animations do not restart.
function show(listId, templateId, items, fill) {
  const list = document.getElementById(listId);
  const old = new Map([...list.children].map((element) => [element.dataset.key, element]));
  items.forEach((item, place) => {
    const key = `${item.site}/${item.id ?? item.camera}`;
    const element = old.get(key) ?? document.getElementById(templateId).content.firstElementChild.cloneNode(true);
    const part = (selector) => element.querySelector(selector);
    old.delete(key);
    element.dataset.key = key;
    part(".name").textContent = [item.site, item.camera].filter(Boolean).join(" / ");
    if (item.time) part("time").textContent = clock(new Date(item.time));
    fill(item, element, part);
    if (list.children[place] !== element) list.insertBefore(element, list.children[place] ?? null);
  });
  old.forEach((element) => element.remove());
}

function clock(date) {
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

function setPicture(image, url, version) {
  const versioned = `${url}${url?.includes("?") ? "&" : "?"}v=${encodeURIComponent(version)}`;
  if (url && image.getAttribute("src") !== versioned) image.src = versioned;
}

function fillCamera(camera, element, part) {
  const stale = camera.preview_age_s > STALE_S;
  element.classList.toggle("stale", stale);
  part(".age").textContent = stale
    ? `no picture since ${clock(new Date(camera.preview_time))}`
    : `${Math.max(camera.preview_age_s, 0).toFixed(0)} s ago`;
  setPicture(part(".view"), camera.preview_url, camera.preview_time);
}

function fillNotice(notice, element, part) {
  element.classList.toggle("recovered", notice.kind === "recovered");
  part(".kind").textContent = notice.kind;
  part(".message").textContent = notice.message;
}

function fillEvent(event, element, part) {
  const size = Math.max(event.width_px, event.height_px);
  const facts = [`score ${event.score.toFixed(2)}`, `${size.toFixed(0)} px`, `${event.speed_px_s.toFixed(0)} px/s`];
  element.classList.toggle("open", !event.ended);
  part(".facts").textContent = [...facts, ...event.zones].join(" · ");
  part(".state").textContent = event.ended ? `${event.duration_s.toFixed(1)} s` : "in view";
  setPicture(part(".crop"), event.crop_url, event.revision);
  setPicture(part(".context"), event.context_url, 1);
  const [, x, y] = event.trail[0] ?? [0, -100, -100];
  part("svg").setAttribute("viewBox", `0 0 ${event.frame_width_px} ${event.frame_height_px}`);
  part("polyline").setAttribute("points", event.trail.map((point) => point.slice(1)).join(" "));
  for (const [name, value] of Object.entries({ cx: x, cy: y, r: event.frame_width_px / 40 })) {
    part("circle").setAttribute(name, value);
  }
}

async function refresh() {
  const link = document.getElementById("link");
  try {
    const [cameras, notices, events] = await Promise.all(["cameras", "notices?limit=6", `events?limit=${wanted}`].map(get));
    show("cameras", "camera", cameras.items, fillCamera);
    show("notices", "notice", notices.items, fillNotice);
    show("events", "event", events.items, fillEvent);
    document.getElementById("older").hidden = !events.next || wanted >= MOST_SHOWN;
    document.body.classList.remove("disconnected");
    link.textContent = "Live";
  } catch {
    document.body.classList.add("disconnected");
    link.textContent = "The aggregator does not answer. Check that it is running; this page keeps trying.";
  }
  setTimeout(refresh, 1000);
}

document.getElementById("older").addEventListener("click", () => (wanted += PAGE));
refresh();
