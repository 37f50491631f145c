// The agents, their models, the log of health, and whether alerts are getting out.

import { every, get, send } from "../core/api.js";
import { blank, chip, fill, h, table, toast } from "../core/dom.js";
import { canOperate, fleet, isCurrent, onFleet, refreshFleet } from "../core/fleet.js";
import { count, sentence, span, when } from "../core/format.js";
import { modelsPanel } from "../parts/models.js";

const LOSSES = { pictures: "without pictures", full: "dropped", damaged: "damaged", rejected: "rejected" };
const TONES = { ok: "good", recovered: "good", finished: "idle", degraded: "warn", losses: "warn" };

export function sitesPage(_, signal) {
  const [sites, notices, receivers, rejects] = [
    h("div"),
    h("div.scroll", blank("Loading…")),
    h("div", blank("Loading…")),
    h("section.panel", { hidden: true }),
  ];

  sites.addEventListener("click", ({ target: { dataset } }) => {
    if (
      !dataset.site ||
      !confirm(
        `Take the silent cameras of ${dataset.site} off the wall? Its events stay, and they return if it reports again.`,
      )
    )
      return;
    send("DELETE", `sites/${encodeURIComponent(dataset.site)}`).then(refreshFleet, (error) => toast(error.message));
  });

  onFleet(signal, () => {
    const rows = fleet.sites.flatMap((site) =>
      (site.agents.length ? site.agents : [null]).map((agent) => siteRow(site, agent)),
    );
    const none = fleet.loaded
      ? blank(
          "No site has reported yet",
          "A site appears when its agent first reaches Redis. Nothing has to be set up here.",
        )
      : blank("Loading the sites…");
    fill(sites, rows.length ? table(["Site", "State", "Cameras", "Model", "Still to send", ""], rows) : none);
  });

  every(2000, signal, async () => {
    const answers = await Promise.all([get("notices", { limit: 50 }), get("receivers"), get("rejects")]).catch(
      () => null,
    );
    if (!answers) return;
    const [log, outlets, aside] = answers.map((answer) => answer.items);
    const entry = (one) => [
      when(one.time),
      [one.site, one.camera].filter(Boolean).join(" / "),
      h("span.status", chip(TONES[one.kind] ?? "bad", one.kind), h("span.dim", sentence(one.message))),
    ];
    fill(
      notices,
      log.length
        ? table(["When", "Where", "What"], log.map(entry))
        : blank("No trouble so far", "A camera or site that fails or recovers is logged here."),
    );
    const outlet = ({ name, rules, problem, waiting, last_sent }) => [
      h("span.status", h("strong", name), h("span.dim", rules.join(", "))),
      h(
        "span.status",
        problem ? chip("bad", "failing") : last_sent ? chip("good", "working") : chip("idle", "idle"),
        h("span.dim", sentence(problem)),
      ),
      String(waiting),
      last_sent ? when(last_sent) : "–",
      canOperate() && h("button.quiet", { onclick: () => test(name), "aria-label": `Send a test to ${name}` }, "Test"),
    ];
    fill(
      receivers,
      outlets.length
        ? table(["Receiver", "State", "Waiting", "Last alert", ""], outlets.map(outlet))
        : blank(
            "No alerts are set up",
            "Add ",
            h("code", "alerts"),
            " and ",
            h("code", "receivers"),
            " to the aggregator's settings, for webhooks or MQTT.",
          ),
    );
    rejects.hidden = !aside.length;
    fill(
      rejects,
      h("h3", "Messages set aside"),
      table(
        ["When", "Site", "Why"],
        aside.slice(0, 5).map((one) => [when(one.time), one.site, sentence(one.reason)]),
      ),
    );
  });

  const panel = (title, body) => h("section.panel", h("h3", title), body);
  return h(
    "div.page",
    h("section.panel", h("h2", "Sites"), sites),
    modelsPanel(signal),
    h("div.pair", panel("Health", notices), panel("Alerts", receivers)),
    rejects,
  );
}

const test = (name) =>
  send("POST", `receivers/${encodeURIComponent(name)}/test`).catch((error) => toast(error.message));

function siteRow(site, agent) {
  const { state, last_contact } = agent ?? site;
  const losses = Object.entries(agent?.losses ?? {}).filter(([, number]) => number);
  const skew = Math.abs(site.clock_error_s);
  return [
    h("a", { href: `#/?site=${encodeURIComponent(site.site)}` }, h("strong", site.site)),
    h(
      "span.status",
      isCurrent() ? chip(TONES[state] ?? "bad", state === "ok" ? "reporting" : state) : chip("idle", "unknown"),
      state === "silent" &&
        h("span.dim", `Since ${when(last_contact)}. Check its power, its link and its agent's log.`),
      skew > 30 &&
        chip(
          "warn",
          `clock ${span(skew)} ${site.clock_error_s > 0 ? "fast" : "slow"}`,
          "Times are corrected for it here. Set up NTP there.",
        ),
    ),
    agent ? String(agent.cameras.length) : "–",
    agent ? h("code", agent.model_id) : "–",
    h(
      "span.status",
      agent ? count(agent.spool_records, "record") : "–",
      losses.map(([reason, number]) => chip("warn", `${number} ${LOSSES[reason] ?? reason}`)),
    ),
    state !== "ok" && canOperate() && h("button.quiet", { "data-site": site.site }, "Forget"),
  ];
}
