// Making elements. Whatever is not an element becomes text, so nothing from the store is markup.
import { encodePath, query } from "./api.js";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child == null || child === false) continue;
    element.append(
      child instanceof Node || typeof child !== "object" ? child : JSON.stringify(child),
    );
  }
  return element;
}

// tag may have classes, as in "p.note".
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return fill(
    document.createElement(name),
    { class: classes.join(" ") || null, ...attributes },
    children,
  );
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function address(path, values = {}) {
  return `#/${encodePath(path)}${query(values)}`;
}

export function link(path, text = path, values = {}) {
  return h("a", { href: address(path, values) }, text);
}

export function card(title, ...children) {
  return h("section.card", {}, title && h("h2", {}, title), children);
}

export function empty(text, command) {
  return h("div.empty", {}, h("p", {}, text), command && h("code", {}, command));
}

// A heading that starts with "#" is over numbers.
export function table(headings, rows) {
  const isNumber = headings.map(
    (heading) => typeof heading === "string" && heading.startsWith("#"),
  );
  const cells = (tag, row) =>
    h(
      "tr",
      {},
      row.map((cell, i) => h(isNumber[i] ? `${tag}.number` : tag, {}, cell)),
    );
  const titles = headings.map((heading, i) => (isNumber[i] ? heading.slice(1) : heading));
  return h(
    "div.scroll",
    {},
    h(
      "table",
      {},
      h("thead", {}, cells("th", titles)),
      h(
        "tbody",
        {},
        rows.map((row) => cells("td", row)),
      ),
    ),
  );
}

// pairs is [label, value]; those without a value are left out.
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== false && value.length !== 0);
  return h(
    "dl",
    {},
    given.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
}

export function lines(items) {
  return items.map((item) => h("div", {}, item));
}
