// Models: which run where, uploading one, rolling it out and rolling it back.

import { every, get, send } from "../core/api.js";
import { blank, fill, h, options, table, toast } from "../core/dom.js";
import { canOperate, fleet } from "../core/fleet.js";
import { count, megabytes, span, when } from "../core/format.js";
import { changeStatus } from "./change.js";

const MAX_BYTES = 512 * 2 ** 20;
const TRIALS = [5, 30, 300].map((seconds) => [String(seconds), `Trial of ${span(seconds)}`]);

export function modelsPanel(signal) {
  const [list, history, uploading] = [h("div"), h("div"), h("span.dim", { role: "status" })];
  const where = h("select", { "aria-label": "Sites to change", onchange: () => show() });
  const trial = h("select", { "aria-label": "Trial on the first agent" });
  options(trial, TRIALS, "30");
  const file = h("input", { type: "file", accept: ".onnx", hidden: true, onchange: upload });
  const choose = h("button", { onclick: () => file.click() }, "Upload a model…");
  const element = h(
    "section.panel",
    h("header", h("h3", "Models"), uploading, where, trial, choose, file),
    list,
    history,
  );
  let models = [],
    changes = [];

  const act = (doing) => doing.then(refresh, (error) => toast(error.message));

  async function upload() {
    const [chosen] = file.files;
    if (chosen.size > MAX_BYTES) return toast("A model may be at most 512 MiB.");
    uploading.textContent = `Uploading ${chosen.name}…`;
    await act(send("POST", "models", chosen, { name: chosen.name.slice(-128) }));
    uploading.textContent = file.value = "";
  }

  // What a button does is read from it when it is pressed, since an unchanged one outlives each refresh.
  element.addEventListener("click", ({ target }) => {
    const { path, sha256, question, change } = target.dataset;
    if (change) act(send("DELETE", `changes/${change}`));
    const wanted = { sha256, sites: where.value ? [where.value] : null };
    if (path === "rollouts") wanted.watch_s = Number(trial.value);
    if (path && confirm(question)) act(send("POST", path, wanted));
  });

  function show() {
    const managed = fleet.sites.filter((site) => site.agents.some((agent) => agent.state !== "finished"));
    options(where, [["", "All sites"], ...managed.map(({ site }) => [site, site])], where.value);
    choose.disabled = !canOperate();
    const agents = managed.filter(({ site }) => !where.value || site === where.value).flatMap((site) => site.agents);
    const known = new Map(
      agents.map((agent) => [agent.model_sha256, { sha256: agent.model_sha256, name: agent.model_id }]),
    );
    for (const model of models) known.set(model.sha256, model);
    const place = where.value || "all sites";
    const rows = [...known.values()].map(({ sha256, name, size_bytes, time }) => {
      const running = agents.filter((agent) => agent.model_sha256 === sha256);
      const button = (path, label, question) =>
        h(
          "button",
          { "data-path": path, "data-sha256": sha256, "data-question": question, disabled: !canOperate() },
          label,
        );
      return [
        h("span", h("strong", name), " ", h("code.dim", sha256.slice(0, 12))),
        time ? `${when(time)}, ${megabytes(size_bytes)}` : h("span.dim", "not from here"),
        `${running.length} of ${count(agents.length, "agent")}`,
        h(
          "span.row",
          time &&
            running.length < agents.length &&
            button("rollouts", "Roll out", `Roll ${name} out to ${place}? One agent tries it first.`),
          running.some((agent) => agent.can_roll_back) &&
            button("rollbacks", "Roll back", `Return ${place} from ${name} to the model before?`),
        ),
      ];
    });
    fill(
      list,
      rows.length
        ? table(["Model", "Uploaded", "Runs on", ""], rows)
        : blank(
            "No models yet",
            "Upload the model.onnx that ",
            h("code", "motewatch learn"),
            " or ",
            h("code", "train"),
            " wrote.",
          ),
    );
    const nameOf = (sha256) => known.get(sha256)?.name ?? sha256.slice(0, 12);
    const what = ({ kind, subject }) =>
      ({
        set_zones: `Zones of ${subject}`,
        install_model: `Install ${nameOf(subject)}`,
        roll_back_model: `Roll back ${nameOf(subject)}`,
      })[kind];
    const cancel = ({ id, state }) =>
      ["waiting", "sent"].includes(state) && canOperate() && h("button.quiet", { "data-change": id }, "Cancel");
    const done = changes.map((change) => [
      when(change.time),
      change.site,
      what(change),
      changeStatus(change),
      cancel(change),
    ]);
    fill(
      history,
      done.length > 0 && [h("h3", "Changes"), h("div.scroll", table(["Asked", "Site", "Change", "State", ""], done))],
    );
  }

  const refresh = every(1000, signal, async () => {
    const answers = await Promise.all([get("models"), get("changes")]).catch(() => null);
    if (answers) [models, changes] = answers.map((answer) => answer.items);
    show();
  });
  return element;
}
