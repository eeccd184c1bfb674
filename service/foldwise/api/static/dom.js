// Text reaches the page only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The service's messages put the names of fields between backticks. */
export function message(text) {
  const parts = text.split("`");
  return parts.map((part, at) => (at % 2 && at < parts.length - 1 ? element("code", {}, part) : part));
}

export function showProblem(id, problem) {
  byId(id).replaceChildren(...(problem ? message(problem.message) : []));
  byId(id).hidden = !problem;
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
