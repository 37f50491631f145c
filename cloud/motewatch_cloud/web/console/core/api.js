// Calls to the aggregator.

import { sentence } from "./format.js";

export function withQuery(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== "" && value != null));
  return given.size ? `${path}?${given}` : path;
}

export const address = (path, query) => withQuery(`${location.origin}/api/v1/${path}`, query);
export const eventPath = (event) => `events/${encodeURIComponent(event.site)}/${encodeURIComponent(event.id)}`;
export const get = (path, query) => call("GET", address(path, query));
export const send = (method, path, body, query) => call(method, address(path, query), body);

async function call(method, url, body) {
  const isFile = body instanceof Blob;
  const response = await fetch(url, {
    method,
    body: isFile ? body : JSON.stringify(body),
    headers: body ? { "Content-Type": isFile ? "application/octet-stream" : "application/json" } : {},
    signal: isFile ? null : AbortSignal.timeout(8000),
  }).catch(() => {
    throw new Error("The aggregator does not answer.");
  });
  if (response.status === 401) location.reload(); // Which shows the login page.
  if (response.ok) return response.status === 204 ? null : response.json();
  const { detail } = await response.json().catch(() => ({ detail: `the server answered ${response.status}.` }));
  const problem = Array.isArray(detail) ? `${detail[0].loc.slice(1).join(".")}: ${detail[0].msg}.` : detail;
  throw Object.assign(new Error(sentence(problem)), { status: response.status });
}

// Runs `job` now and then again, never twice at once and never in a hidden tab. Returns a way to run it at once.
export function every(intervalMs, signal, job) {
  let timer, running, again;
  async function run() {
    clearTimeout(timer);
    if (signal?.aborted || document.hidden) return;
    if (running) return (again = true);
    running = true;
    try {
      await job();
    } finally {
      timer = setTimeout(run, again ? 0 : intervalMs);
      running = again = false;
    }
  }
  document.addEventListener("visibilitychange", run, { signal });
  queueMicrotask(run);
  return run;
}
