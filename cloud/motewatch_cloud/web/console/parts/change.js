// How far a change has got on its way to an agent.

import { chip, h } from "../core/dom.js";
import { fleet } from "../core/fleet.js";
import { sentence } from "../core/format.js";

export const isOpen = (change) => ["waiting", "sent", "applying"].includes(change.state);

export function changeStatus(change) {
  const agent = fleet.sites.find(({ site }) => site === change.site)?.agents.find(({ id }) => id === change.agent);
  const away = isOpen(change) && agent?.state !== "ok" && "The agent is silent. It gets this when it is back.";
  const [tone, word, note] = {
    waiting: ["warn", "waiting", away || (change.after && "Another agent tries the model first.")],
    sent: ["warn", change.kind === "install_model" ? `sending ${Math.floor(100 * change.received)}%` : "sent", away],
    applying: ["warn", "on trial", away || "The agent is watching its cameras for harm."],
    applied: ["good", "applied"],
    refused: ["bad", "refused", sentence(change.problem)],
    cancelled: ["idle", "cancelled", sentence(change.problem)],
  }[change.state];
  return h("span.status", { "data-state": change.state }, chip(tone, word), note && h("span.dim", note));
}
