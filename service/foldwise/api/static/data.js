// Step 1: a file or a built-in dataset becomes the current table.

import { call, json } from "./api.js";
import { showColumns } from "./columns.js";
import { byId, counted, showProblem } from "./dom.js";

export const table = { dataset: null, file: null, excluded: new Set(), changes: new EventTarget() };
const types = new Map();
let latest = 0;
let unused = null;

export function offerData() {
  byId("file").addEventListener("change", ({ target }) => {
    if (target.files.length) choose(target.files[0]);
    target.value = ""; // So that the same file can be chosen again after it is corrected.
  });
  for (const button of byId("built-in").querySelectorAll("button")) {
    button.addEventListener("click", () => choose(null, button.textContent));
  }
  for (const name of ["dragover", "dragleave", "drop"]) addEventListener(name, dragged);
  byId("reading-form").addEventListener("submit", (event) => {
    event.preventDefault();
    load(upload);
  });
  byId("forget").addEventListener("click", forget);
  addEventListener("pagehide", (event) => event.persisted || deleteUnused());
}

/** An upload that was run, or named in a copied call, stays on the service. Others go when they are replaced. */
export function keepUpload() {
  unused = null;
}

export function openReadingOptions() {
  byId("reading").open = true;
}

function dragged(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop" && event.dataTransfer.files.length) choose(event.dataTransfer.files[0]);
}

function choose(file, builtIn) {
  Object.assign(table, { file, excluded: new Set() });
  types.clear();
  byId("reading-form").reset();
  Object.assign(byId("reading"), { hidden: !file, open: false });
  show(null);
  if (file || builtIn) load(file ? upload : () => json(`v1/datasets/${builtIn}`));
}

async function forget() {
  try {
    await call(`v1/datasets/${table.dataset.id}`, { method: "DELETE" });
    unused = null;
    choose(null);
    byId("file").focus();
  } catch (problem) {
    showProblem("data-problem", problem);
  }
}

function retype(name, type) {
  if (!type) return;
  const before = types.get(name);
  types.set(name, type);
  load(upload, () => (before ? types.set(name, before) : types.delete(name)));
}

function upload() {
  const form = new FormData(byId("reading-form"));
  const missing = form.get("missing_values").split(",").map((text) => text.trim()).filter(Boolean);
  form.delete("missing_values");
  if (missing.length || byId("na-is-a-word").checked) form.set("missing_values", JSON.stringify(missing));
  if (types.size) form.set("types", JSON.stringify(Object.fromEntries(types)));
  form.set("file", table.file);
  return json("v1/datasets", { method: "POST", body: form });
}

async function load(read, undo) {
  const turn = ++latest;
  const uploaded = read === upload;
  byId("data-status").textContent = "Reading…";
  try {
    const dataset = await read();
    if (turn !== latest) return void (uploaded && remove(dataset.id));
    deleteUnused();
    unused = uploaded ? dataset.id : null;
    show(dataset);
  } catch (problem) {
    if (turn !== latest) return;
    undo?.();
    show(table.dataset, problem);
  }
}

function deleteUnused() {
  if (unused) remove(unused);
  unused = null;
}

// If this fails, the upload stays listed under /v1/datasets, and nothing on this page depends on it.
const remove = (id) => call(`v1/datasets/${id}`, { method: "DELETE", keepalive: true }).catch(() => {});

function show(dataset, problem) {
  const focused = document.activeElement.ariaLabel;
  const doubts = dataset?.columns.filter((column) => column.warning).length;
  table.dataset = dataset;
  showProblem("data-problem", problem);
  byId("data-status").textContent = dataset ? summary(dataset, doubts) : "";
  byId("columns").hidden = !dataset;
  byId("forget").hidden = !(dataset && table.file);
  if (dataset) showColumns(dataset, table.excluded, table.file && retype);
  if (problem || doubts) openReadingOptions();
  // The menu that asked for a new type has just been replaced.
  [...byId("columns").querySelectorAll("select")].find((menu) => menu.ariaLabel === focused)?.focus();
  table.changes.dispatchEvent(new Event("change"));
}

function summary({ name, n_rows, columns }, doubts) {
  const size = `${name}: ${counted(n_rows, "row")}, ${counted(columns.length, "column")}.`;
  return doubts ? `${size} ${counted(doubts, "column")} in doubt: choose a type, set a reading option, or untick.` : size;
}
