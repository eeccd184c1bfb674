// Step 3: run the request, show its progress, and then its report.

import { call, json } from "./api.js";
import { keepUpload, openReadingOptions, table } from "./data.js";
import { byId, counted, save, showProblem } from "./dom.js";
import { request } from "./question.js";

const UNDER_WAY = ["queued", "running"];
const complain = (problem) => showProblem("run-problem", problem);
let running = null;
let shown = null;

export function offerRun() {
  byId("question-form").addEventListener("submit", (event) => {
    event.preventDefault();
    if (!running) run();
  });
  byId("cancel").addEventListener("click", () => running?.abort());
  // What is on show, or under way, belongs to the table before.
  table.changes.addEventListener("change", () => {
    running?.abort();
    clear();
  });
  byId("report").addEventListener("load", fitReport);
  byId("save-report").addEventListener("click", () => download("report", "html"));
  byId("save-predictions").addEventListener("click", () => download("predictions", "csv"));
}

function clear() {
  byId("result").hidden = true;
  byId("run-status").textContent = "";
  complain(null);
}

async function run() {
  clear();
  setRunning(new AbortController());
  try {
    await showOutcome(await evaluate(running.signal), running.signal);
  } catch (problem) {
    clear();
    complain(problem);
    if (problem.code === "ambiguous_data") openReadingOptions();
  }
  setRunning(null);
}

function setRunning(controller) {
  running = controller;
  const inControls = [byId("run"), byId("cancel"), document.body].includes(document.activeElement);
  byId("run").disabled = Boolean(running);
  byId("cancel").hidden = byId("progress").hidden = !running;
  byId("progress").removeAttribute("value");
  if (inControls) byId(running ? "cancel" : "run").focus();
}

async function evaluate(cancelled) {
  byId("run-status").textContent = "Making folds…";
  const headers = { "Content-Type": "application/json", Prefer: "respond-async" };
  let evaluation = await json("v1/evaluations", { method: "POST", headers, body: JSON.stringify(request()) });
  if (!cancelled.aborted) keepUpload();
  const path = `v1/evaluations/${evaluation.id}`;
  while (UNDER_WAY.includes(evaluation.status)) {
    const { done, total } = evaluation.progress;
    Object.assign(byId("progress"), { max: total, value: done });
    byId("run-status").textContent = `${done.toLocaleString("en")} of ${counted(total, "fit")}`;
    evaluation = await (cancelled.aborted
      ? json(`${path}/cancel`, { method: "POST" })
      : json(path, { headers: { Prefer: "wait=1" } }));
  }
  return evaluation;
}

async function showOutcome({ id, error, result }, cancelled) {
  if (error) throw new Error(error.detail);
  byId("run-status").textContent = "Drawing the report…";
  const report = result && !cancelled.aborted && (await (await call(`v1/evaluations/${id}/report`)).text());
  const wanted = report && !cancelled.aborted;
  byId("run-status").textContent = wanted ? "Done." : "Cancelled.";
  if (!wanted) return;
  shown = id;
  byId("report").srcdoc = report;
  byId("result").hidden = false;
  byId("result-title").focus({ preventScroll: true });
}

/** The frame grows to hold the report, so that the page has one scroll bar. */
function fitReport({ target: frame }) {
  const { body } = frame.contentDocument;
  const fit = () => (frame.style.height = `${Math.ceil(body.getBoundingClientRect().height)}px`);
  fit();
  new ResizeObserver(fit).observe(body);
  byId("result").scrollIntoView();
}

async function download(part, extension) {
  try {
    save(await (await call(`v1/evaluations/${shown}/${part}`)).blob(), `${shown}.${extension}`);
  } catch (problem) {
    complain(problem);
  }
}
