// The event under review: large enough to judge, with the verdict's buttons.

import { fill, h, terms } from "../core/dom.js";
import { cameraLink, canOperate } from "../core/fleet.js";
import { span, when } from "../core/format.js";
import { eventChips, eventLink, eventPictures, sizePx } from "./event.js";

export function review(reviewer, close) {
  const [heading, buttons, facts] = [h("header"), h("div.verdicts"), h("dl.facts")];
  const keys = h(
    "p.keys.dim",
    h("kbd", "↓"),
    h("kbd", "↑"),
    " or ",
    h("kbd", "J"),
    h("kbd", "K"),
    " move · a verdict moves on to the next · ",
    h("kbd", "Z"),
    " takes the last one back",
  );
  const undo = h("button", { onclick: () => reviewer.undo() }, "Undo");
  const moves = h(
    "div.moves",
    h("button", { onclick: () => reviewer.step(-1) }, "‹ Newer"),
    undo,
    h("button", { onclick: () => reviewer.step(1) }, "Older ›"),
  );
  const frame = h("div");
  const element = h("article.review", heading, frame, buttons, moves, facts, keys);
  let pictures, shownLink;

  const button = (event, verdict, tone, label, key) =>
    h(
      `button.${tone}`,
      { "aria-pressed": String(event.verdict === verdict), disabled: !canOperate(), "data-verdict": verdict },
      label,
      h("kbd", key),
    );
  buttons.addEventListener("click", ({ target }) => {
    const pressed = target.closest("button");
    if (pressed) reviewer.judge(pressed.ariaPressed === "true" ? null : pressed.dataset.verdict);
  });

  element.update = (event) => {
    // New elements, so that the last event's pictures are never shown under this one's name while its own load.
    if (eventLink(event) !== shownLink) frame.replaceChildren((pictures = eventPictures()));
    shownLink = eventLink(event);
    pictures.update(event);
    undo.disabled = !reviewer.canUndo;
    fill(
      heading,
      h("button.quiet.back", { onclick: close }, "‹ List"),
      h("h2", h("a", { href: cameraLink(event) }, event.camera), h("span.dim", event.site)),
      h("span.chips", eventChips(event)),
      h("time", when(event.time)),
    );
    fill(buttons, button(event, "real", "good", "Real", "R"), button(event, "false_alarm", "bad", "False alarm", "F"));
    const rows = {
      Score: event.score.toFixed(2),
      Size: `${sizePx(event)} px`,
      Speed: `${event.speed_px_s.toFixed(0)} px/s`,
      Seen: event.duration_s < 90 ? `${event.duration_s.toFixed(1)} s` : span(event.duration_s),
      Class: event.class_name,
      ...(event.angle_deg != null && { Angle: `${Math.round(event.angle_deg)}°` }),
      Model: event.model_id,
      Link: h("a", { href: eventLink(event) }, "This event"),
    };
    fill(facts, terms(rows));
  };
  return element;
}
