// A camera's watch zones and ignore masks: the draft, and its way to the agent.

import { every, get, send } from "../core/api.js";
import { fill, h, set, toast } from "../core/dom.js";
import { cameraKey, canOperate, refreshFleet } from "../core/fleet.js";
import { when } from "../core/format.js";
import { changeStatus, isOpen } from "./change.js";
import { hasArea, shapeLayer } from "./shapes.js";

const KINDS = { zones: "Watch zone", masks: "Ignore mask" };
const MAX_SHAPES = 64;

// Unsaved work by camera, so that a look at another page does not lose it. `base` is what it was drawn over.
const drafts = new Map();

const shapesOf = (camera) =>
  Object.keys(KINDS).flatMap((kind) => structuredClone(camera[kind]).map((zone) => ({ kind, ...zone })));

// Returns the panel, with the layer that goes over the picture as `layer`.
export function zoneEditor(place, signal) {
  const [list, hint, status] = [h("ul.shape-list"), h("p.dim"), h("p.outcome", { role: "status" })];
  const adders = Object.keys(KINDS).map((kind) =>
    h(`button.${kind}`, { onclick: () => begin(kind) }, `+ ${KINDS[kind]}`),
  );
  const finishing = h("button.primary", { onclick: finish }, "Finish the shape");
  const saving = h("button.primary", { onclick: save }, "Apply to the camera");
  const discarding = h("button.quiet", { onclick: () => (drawing ? abandon() : discard()) });
  const element = h(
    "section.panel",
    h("h3", "Zones and masks"),
    list,
    hint,
    h("div.row", adders),
    h("div.row", finishing, saving, discarding),
    status,
  );
  const key = cameraKey(place);
  let camera,
    base,
    shapes = [],
    drawing = null,
    change = null,
    busy = false;

  let sentAs = drafts.get(key)?.sentAs;

  element.layer = shapeLayer({ edited, finished: finish });

  const editable = () =>
    canOperate() && camera?.revision != null && !busy && !(change && isOpen(change) && change.state !== "waiting");

  function begin(kind) {
    const taken = new Set(shapes.map((shape) => shape.name));
    const names = Array.from(
      { length: shapes.length + 1 },
      (_, at) => `${kind === "zones" ? "zone" : "mask"} ${at + 1}`,
    );
    shapes.push((drawing = { kind, name: names.find((name) => !taken.has(name)), polygon: [] }));
    document.activeElement.blur(); // Or Enter would press the button again.
    redraw();
  }

  function finish() {
    if (!drawing || !hasArea(drawing.polygon)) return;
    drawing = null;
    edited();
    redraw();
  }

  function abandon() {
    shapes.splice(shapes.indexOf(drawing), 1);
    drawing = null;
    redraw();
  }

  function discard() {
    drafts.delete(key);
    base = null;
    element.update(camera);
  }

  function edited() {
    if (!drawing) drafts.set(key, { base, shapes: structuredClone(shapes) });
    showControls();
  }

  async function save() {
    if (
      base !== JSON.stringify(shapesOf(camera)) &&
      !confirm("Someone has changed this camera's zones since you began. Replace theirs with yours?")
    )
      return;
    const of = (kind) => shapes.filter((shape) => shape.kind === kind).map(({ name, polygon }) => ({ name, polygon }));
    busy = true;
    redraw();
    try {
      // Our own earlier change makes way. A colleague's does not: the aggregator refuses ours, and says so.
      if (change && isOpen(change) && change.id === sentAs) await send("DELETE", `changes/${change.id}`);
      change = await send("PUT", "zones", {
        ...place,
        revision: camera.revision,
        zones: of("zones"),
        masks: of("masks"),
      });
      drafts.set(key, { base, shapes: structuredClone(shapes), sentAs: (sentAs = change.id) });
    } catch (error) {
      toast(`Not applied. ${error.message}`);
    }
    busy = false;
    redraw();
  }

  function row(shape) {
    const rename = ({ target }) => {
      shape.name = target.value.trim();
      element.layer.update({ shapes, drawing, editable: editable() });
      edited();
    };
    const remove = () => {
      if (shape === drawing) return abandon();
      shapes.splice(shapes.indexOf(shape), 1);
      edited();
      redraw();
    };
    return h(
      `li.${shape.kind}`,
      h("span", KINDS[shape.kind]),
      h("input", { value: shape.name, maxlength: 64, "aria-label": "Name", disabled: !editable(), oninput: rename }),
      h("button.quiet", { onclick: remove, disabled: !editable(), "aria-label": `Delete ${shape.name}` }, "✕"),
    );
  }

  let wasEditable;

  function redraw() {
    wasEditable = editable();
    element.layer.update({ shapes, drawing, editable: editable() });
    list.replaceChildren(...shapes.map(row));
    showControls();
  }

  function showControls() {
    if (editable() !== wasEditable) return redraw();
    const draft = drafts.get(key);
    const onItsWay = change && isOpen(change) && draft?.sentAs === change.id;
    const unsaved = Boolean(draft) && !onItsWay && !(change?.state === "applied" && draft.sentAs === change.id);
    for (const [at, kind] of Object.keys(KINDS).entries()) {
      adders[at].disabled =
        !editable() || Boolean(drawing) || shapes.filter((shape) => shape.kind === kind).length >= MAX_SHAPES;
    }
    set(finishing, { hidden: !drawing, disabled: !hasArea(drawing?.polygon ?? []) });
    set(saving, {
      hidden: Boolean(drawing) || !unsaved,
      disabled: !editable() || !shapes.every((shape) => hasArea(shape.polygon)),
    });
    set(discarding, { hidden: !drawing && !unsaved });
    fill(discarding, drawing ? "Cancel" : "Discard");
    fill(hint, advice());
    const cancel = () => send("DELETE", `changes/${change.id}`).then(follow, (error) => toast(error.message));
    fill(
      status,
      change &&
        !drawing && [
          h("span.dim", `Change of ${when(change.time)}`),
          changeStatus(change),
          change.state === "waiting" && canOperate() && h("button.quiet", { onclick: cancel }, "Cancel it"),
        ],
    );
  }

  function advice() {
    if (!canOperate()) return "Log in with the operator's token to change these.";
    if (camera?.revision == null) return "Only a camera of a running agent can be changed.";
    if (drawing) return "Mark each corner on the picture, then finish the shape.";
    const watching = shapes.some((shape) => shape.kind === "zones");
    return `${watching ? "Only what enters a watch zone is reported" : "The whole view is watched"}, and nothing inside a mask.${shapes.length ? " Drag a corner to move it." : ""}`;
  }

  const follow = every(1000, signal, async () => {
    const answer = await get("changes", { site: place.site, subject: place.camera, limit: 10 }).catch(() => null);
    if (!answer || busy || (change && answer.items[0]?.time < change.time)) return;
    // While there is a drawing here, it is the fate of that one that is shown.
    const own = drafts.get(key)?.sentAs;
    change = answer.items.find(({ id }) => id === own) ?? answer.items[0] ?? null;
    if (change?.state === "applied" && drafts.get(key)?.sentAs === change.id) refreshFleet();
    showControls();
  });

  element.update = (latest) => {
    camera = latest;
    if (!camera) return redraw();
    const now = JSON.stringify(shapesOf(camera));
    const sent = drafts.get(key)?.sentAs;
    if (sent && sent === change?.id && change.state === "applied") drafts.delete(key);
    const draft = drafts.get(key);
    if (drawing || (draft ? base : base === now)) return showControls();
    [base, shapes] = draft ? [draft.base, structuredClone(draft.shapes)] : [now, shapesOf(camera)];
    redraw();
  };

  addEventListener("keydown", ({ key }) => drawing && { Enter: finish, Escape: abandon }[key]?.(), { signal });
  return element;
}

addEventListener(
  "beforeunload",
  (event) => [...drafts.values()].some((draft) => !draft.sentAs) && event.preventDefault(),
);
