// The table of a dataset's columns.

import { byId, counted, element, message } from "./dom.js";

const TYPES = ["number", "category", "boolean", "datetime"];
const MOST_COLUMNS = 300;

/** `excluded` is changed in place. Without `retype`, the types cannot be changed. */
export function showColumns(dataset, excluded, retype) {
  // Those in doubt come first, since a run is refused until they are settled.
  const columns = dataset.columns.toSorted((a, b) => Boolean(b.warning) - Boolean(a.warning));
  const rows = columns.slice(0, MOST_COLUMNS).flatMap((column) => [
    element(
      "tr",
      {},
      element("th", { scope: "row" }, useBox(column, excluded)),
      element("td", {}, retype ? typeMenu(column, retype) : column.type),
      ...[column.n_missing, column.n_unique].map((n) => element("td", { className: "count" }, n.toLocaleString("en"))),
      element("td", { className: "examples" }, examples(dataset.preview, column.name)),
    ),
    ...(column.warning ? [wideRow("doubt", message(column.warning))] : []),
  ]);
  const more = columns.length - MOST_COLUMNS;
  if (more > 0) rows.push(wideRow("quiet", [`And ${counted(more, "more column")}, which are used as they are.`]));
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

function typeMenu({ name, type, warning }, retype) {
  const options = TYPES.map((each) => new Option(each, each, false, each === type && !warning));
  const onchange = ({ target }) => retype(name, target.value);
  const undecided = warning ? [new Option("in doubt", "")] : [];
  return element("select", { ariaLabel: `Type of ${name}`, onchange }, ...undecided, ...options);
}
