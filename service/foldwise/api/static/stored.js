// The lists of recent runs and of uploads.

import { json } from "./api.js";
import { deleteUploads, table } from "./data.js";
import { byId, counted, element } from "./dom.js";
import { showProblem } from "./messages.js";

const RECENT_RUNS = 20;

export function offerStored() {
  byId("stored").addEventListener("toggle", listStored);
  for (const name of ["change", "deleted"]) table.changes.addEventListener(name, listStored);
}

export async function listStored() {
  if (!byId("stored").open) return;
  try {
    const [runs, uploads] = await Promise.all([json(`v1/evaluations?page_size=${RECENT_RUNS}`), json("v1/datasets?page_size=1000")]);
    fill("runs", runs.items.map(runItem));
    fill("uploads", uploads.items.map(uploadItem));
  } catch (problem) {
    showProblem("data-problem", problem);
  }
}

const fill = (id, items) => byId(id).replaceChildren(...(items.length ? items : [element("li", { className: "quiet" }, "None")]));

const when = (moment) => new Date(moment).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

function runItem({ id, name, tags, target, status, created_at }) {
  const title = name ?? [tags.table, target].filter(Boolean).join(": ");
  const link = element("a", { href: `#${id}` }, element("bdi", {}, title || "A run"));
  return element("li", {}, link, element("small", {}, `${status}, ${when(created_at)}`));
}

function uploadItem({ id, name, n_rows, created_at }) {
  const about = element("span", {}, element("bdi", {}, name), element("small", {}, `${counted(n_rows, "row")}, ${when(created_at)}`));
  return element("li", {}, about, element("button", { ariaLabel: `Delete ${name}`, onclick: () => deleteUploads([id]) }, "Delete"));
}
