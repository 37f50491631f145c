// Elements are built, never parsed, so whatever a site calls its cameras stays text.

const SVG = new Set(["svg", "g", "polyline", "polygon", "circle"]);

// h("a.chip.bad", { href, onclick }, "text", child). Null and false are left out.
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  if (content[0]?.constructor === Object) set(element, content.shift());
  element.append(...present(content));
  return element;
}

export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value === false || value == null) element.removeAttribute(name);
    else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

const present = (content) => content.flat(Infinity).filter((part) => part !== false && part != null && part !== "");

// Leaves alone what has not changed, so that a refresh takes neither the focus nor a click.
export function fill(element, ...content) {
  const draft = element.cloneNode(false);
  draft.append(...present(content));
  if (!draft.isEqualNode(element)) element.replaceChildren(...draft.childNodes);
}

// Keeps one part for each key. `make` returns an element with an `update(item)`, so animations and pictures carry on.
export function keyed(parent, keyOf, make) {
  const parts = new Map();
  return (items) => {
    const keys = new Set(items.map(keyOf));
    for (const [key, part] of parts) if (!keys.has(key)) (part.remove(), parts.delete(key));
    let next = parent.firstElementChild;
    for (const item of items) {
      if (!parts.has(keyOf(item))) parts.set(keyOf(item), make(item));
      const part = parts.get(keyOf(item));
      part.update(item);
      if (part === next) next = next.nextElementSibling;
      else parent.insertBefore(part, next);
    }
  };
}

export const chip = (tone, text, title) => h(`span.chip.${tone}`, { title }, text);
export const blank = (title, ...advice) => h("div.blank", h("strong", title), advice.length > 0 && h("p", ...advice));

export const terms = (rows) => Object.entries(rows).map(([name, value]) => h("div", h("dt", name), h("dd", value)));

export function table(headings, rows) {
  const labelled = (cells) => cells.map((cell, at) => h("td", { "data-label": headings[at] }, cell));
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        headings.map((heading) => h("th", heading)),
      ),
    ),
    h(
      "tbody",
      rows.map((cells) => h("tr", labelled(cells))),
    ),
  );
}

// Options are [value, label]. The chosen one is always among them.
export function options(select, choices, chosen) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
  fill(
    select,
    all.map(([value, label]) => h("option", { value }, label)),
  );
  if (select.value !== chosen) select.value = chosen;
}

let toastTimer;

export function toast(message) {
  const element = document.getElementById("toast");
  Object.assign(element, { textContent: message, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), 8000);
}
