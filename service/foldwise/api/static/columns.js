// The table of a dataset's columns.

import { byId, counted, element } from "./dom.js";
import { message } from "./messages.js";

const TYPES = ["number", "category", "boolean", "datetime"];
const FEW_COLUMNS = 30;
const MOST_COLUMNS = 300;

/** `excluded` is changed in place. `types` are those that were chosen, and without `retype` none can be. */
export function showColumns(dataset, excluded, types, retype, most = MOST_COLUMNS) {
  const wanted = byId("find").value.toLowerCase();
  // Those in doubt come first, since a run is refused until they are settled.
  const columns = dataset.columns
    .filter(({ name }) => name.toLowerCase().includes(wanted))
    .toSorted((a, b) => Boolean(b.warning) - Boolean(a.warning));
  const rows = columns.slice(0, most).flatMap((column) => [
    element(
      "tr",
      {},
      element("th", { scope: "row" }, useBox(column, excluded)),
      element("td", {}, retype ? typeMenu(column, types.has(column.name), retype) : column.type),
      ...[column.n_missing, column.n_unique].map((n) => element("td", { className: "count" }, n.toLocaleString("en"))),
      element("td", { className: "examples" }, examples(dataset.preview, column.name)),
    ),
    ...(column.warning ? [wideRow("doubt", message(column.warning))] : []),
  ]);
  const onclick = () => showColumns(dataset, excluded, types, retype, most + MOST_COLUMNS);
  const more = element("button", { onclick }, `Show more of the other ${counted(columns.length - most, "column")}`);
  if (columns.length > most) rows.push(wideRow("quiet", [more]));
  byId("find").hidden = dataset.columns.length <= FEW_COLUMNS;
  byId("find").oninput = () => showColumns(dataset, excluded, types, retype);
  byId("column-rows").replaceChildren(...rows);
}

const wideRow = (className, content) =>
  element("tr", {}, element("td", { colSpan: 5 }, element("p", { className }, ...content)));

const examples = (preview, name) => preview.slice(0, 5).map((row) => row[name] ?? "–").join(", ");

function useBox({ name }, excluded) {
  const onchange = ({ target }) => (target.checked ? excluded.delete(name) : excluded.add(name));
  const box = element("input", { type: "checkbox", checked: !excluded.has(name), onchange });
  return element("label", { className: "check" }, box, element("bdi", {}, name));
}

function typeMenu({ name, type, warning }, chosen, retype) {
  const options = TYPES.map((each) => new Option(each, each, false, each === type && !warning));
  const onchange = ({ target }) => retype(name, target.value);
  const undecided = warning ? [new Option("in doubt", "")] : chosen ? [new Option("detect", "")] : [];
  return element("select", { ariaLabel: `Type of ${name}`, onchange }, ...undecided, ...options);
}
