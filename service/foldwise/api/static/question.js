// Step 2: the form that becomes a request.

import { curlOf, json } from "./api.js";
import { keepUpload, table } from "./data.js";
import { byId, element } from "./dom.js";

const ROLES = ["target", "group", "time"];
let askedOf;

export function offerQuestion() {
  table.changes.addEventListener("change", fillRoles);
  document.addEventListener("change", showCurl);
  byId("copy").addEventListener("click", copyCurl);
  byId("curl").addEventListener("copy", keepUpload);
}

/** The choices come from the schema, so they are always the service's own. */
export async function fillChoices() {
  const { EvaluationRequest, MetricName, Task } = (await json("openapi.json")).components.schemas;
  const types = Object.keys(EvaluationRequest.properties.models.anyOf[0].items.discriminator.mapping);
  for (const value of types.filter((type) => type !== "external")) {
    byId("models").append(element("label", { className: "check" }, element("input", { type: "checkbox", value }), value));
  }
  byId("metric").append(...MetricName.enum.map((name) => new Option(name)));
  byId("task").append(...Task.enum.map((name) => new Option(name)));
}

export function request() {
  const chosen = (id) => byId(id).value || undefined;
  const roles = Object.fromEntries(ROLES.map((role) => [role, chosen(role)]));
  const names = table.dataset.columns.map((column) => column.name);
  const exclude = names.filter((name) => table.excluded.has(name) && !Object.values(roles).includes(name));
  const models = [...byId("models").querySelectorAll(":checked")].map((box) => ({ type: box.value }));
  const repeats = byId("repeats").valueAsNumber;
  return {
    data: { dataset: table.dataset.id },
    ...roles,
    task: chosen("task"),
    exclude: exclude.length ? exclude : undefined,
    models: models.length ? models : undefined,
    metrics: chosen("metric") && [chosen("metric")],
    cv: { strategy: chosen("strategy"), n_splits: byId("folds").valueAsNumber, n_repeats: repeats > 1 ? repeats : undefined },
    indices: "none",
  };
}

function fillRoles() {
  byId("question").hidden = !table.dataset;
  if (!table.dataset) return;
  // Reading the same file again keeps the choices.
  const same = askedOf === (table.file ?? table.dataset.id);
  askedOf = table.file ?? table.dataset.id;
  for (const role of ROLES) {
    const wanted = same ? byId(role).value : role === "target" && !table.file ? "target" : "";
    const options = table.dataset.columns.map(({ name }) => new Option(name, name, false, name === wanted));
    byId(role).replaceChildren(new Option(role === "target" ? "Choose a column" : "None", ""), ...options);
  }
  showCurl();
}

function showCurl() {
  if (table.dataset) byId("curl").textContent = curlOf("v1/evaluations", request());
  byId("copied").textContent = "";
}

async function copyCurl() {
  keepUpload();
  try {
    await navigator.clipboard.writeText(byId("curl").textContent);
    byId("copied").textContent = "Copied.";
  } catch {
    // Browsers keep the clipboard from pages that are served over plain HTTP.
    getSelection().selectAllChildren(byId("curl"));
    byId("copied").textContent = "Selected. Press Ctrl+C or ⌘C.";
  }
}
