// Saves verdicts in the order given, and goes on trying while the aggregator is away, whichever page is open.

import { eventPath, send } from "./api.js";

const RETRY_MS = 2000;

let queue = Promise.resolve();
let unsaved = 0;

export const unsavedVerdicts = () => unsaved;

// It replaces only the verdict that `event` shows, so that nobody overwrites a colleague's without having seen it.
export function saveVerdict(event, verdict) {
  unsaved++;
  const saving = queue.then(async () => {
    for (;;) {
      try {
        return await send("PUT", `${eventPath(event)}/verdict`, { verdict, replaces: event.verdict });
      } catch (error) {
        if (error.status < 500) throw error;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  });
  queue = saving.catch(() => {}).then(() => unsaved--);
  return saving;
}

addEventListener("beforeunload", (leaving) => unsaved > 0 && leaving.preventDefault());
