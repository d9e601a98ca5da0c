// Routes each change from the viewer to the panel that shows it.

import { byId, chip, clearReply, element, setText, showFacts } from "./dom.js";
import { resetHistory, showHistory } from "./history.js";
import { showFilming, showForce, showLimits, showPreview } from "./instruments.js";
import { bench, command, follow, view } from "./link.js";
import { retryCrop, showAge, showLatest } from "./result.js";

const UNREACHABLE = {
  online: false,
  text: "Disconnected",
  tone: "bad",
  alert: ["The viewer cannot be reached.", "Nothing here is live. Check that palpa view is running."],
};

function showBenches(names) {
  byId("bench").replaceChildren(...names.map((name) => new Option(name, name, false, name === bench)));
  if (bench) history.replaceState(null, "", `?${new URLSearchParams({ bench })}`);
  document.title = bench ? `${bench} · Palpa` : "Palpa";
}

function showState({ online, text, tone, alert }) {
  setText(byId("state"), text, tone);
  byId("alert").hidden = !alert;
  byId("alert").dataset.tone = tone;
  setText(byId("alert-title"), alert?.[0] ?? "");
  setText(byId("alert-text"), alert?.[1] ?? "");
  // Stop is never disabled: the bench may be reachable though it seems not to be.
  for (const id of ["press", "reset", "home", "retake", "skip"]) byId(id).disabled = !online;
  if (online) retryCrop();
}

function showPlan(plan) {
  byId("plan").hidden = !plan;
  if (!plan) return;
  setText(byId("plan-title"), plan.title);
  setText(byId("plan-next"), plan.next);
  setText(byId("plan-count"), plan.progress);
  showFacts(byId("plan-details"), plan.facts);
  Object.assign(byId("plan-bar"), { max: plan.total, value: plan.done });
  byId("skip").hidden = plan.step === null;
}

function showHealth(parts) {
  byId("health").replaceChildren(
    ...parts.map(({ name, text, tone, detail }) =>
      element("li", {}, element("span", {}, name), chip(text, tone), element("p", { className: "quiet" }, detail)),
    ),
  );
}

const panels = {
  benches: showBenches,
  state: showState,
  simulated: (simulated) => (byId("simulated").hidden = !simulated),
  unhomed: (unhomed) => (byId("home").hidden = !unhomed),
  plan: showPlan,
  health: showHealth,
  limits: showLimits,
  force: showForce,
  filming: showFilming,
  latest: showLatest,
  age: showAge,
  history: showHistory,
};

const listener = {
  preview: showPreview,
  changed(changes) {
    if ("bench" in changes) showBenches(view.benches);
    for (const [part, show] of Object.entries(panels)) if (part in changes) show(changes[part]);
  },
  lost() {
    showState(UNREACHABLE);
    showHealth([]);
    showForce(null);
    showFilming(false);
    if (!byId("age").hidden) showAge({ stale: true, text: "Not live" });
  },
};

const send = (action, parameters) => command(byId("reply"), action, parameters);
for (const action of ["press", "stop", "reset", "home"]) byId(action).onclick = () => send(action);
// Naming the press and the step keeps a page that lags from acting on the next one.
byId("retake").onclick = () => send("retake", { press: view.latest?.press_id ?? null });
byId("skip").onclick = ({ detail: clicks }) => {
  // By the second half of a double click, the page already shows the next step.
  if (clicks < 2) send("skip", { step: view.plan.step });
};
addEventListener("keydown", ({ key, repeat }) => {
  if (key === "Escape" && !repeat && !byId("details").open) send("stop");
});
byId("bench").onchange = ({ target }) => {
  clearReply(byId("reply"));
  resetHistory();
  follow(target.value, listener);
};
follow(bench, listener);
