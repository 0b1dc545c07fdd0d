// Builds the page. Strings only ever become text nodes, so an event can't bring markup.

import { visible } from "./format.js";

// h("td.number", {title: "…"}, children…) makes an element. The properties may be
// left out, and so are children that are null, false or empty.
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// text shows what came from an event or a database.
export const text = (value) => h("span.text", visible(value));
export const badge = (tone, label = tone) => h(`span.badge.${tone}`, label);
export const empty = (message) => h("p.padded.dim", message);

export function card(title, aside, ...body) {
  return h("section.card", h("header.row.spread", h("h2", title), aside), body);
}

// query drops what is empty.
export function query(params) {
  return new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
}

export function link(view, params, ...label) {
  return h("a", { href: `#${view}?${query(params)}` }, label);
}

// table takes columns as [heading, class, row => content].
export function table(rows, columns) {
  const cell = (row, [heading, kind, content]) => {
    const td = h(`td.${kind}`, [content(row)]);
    td.dataset.label = heading;
    return td;
  };
  return h("table",
    h("thead", h("tr", columns.map(([heading, kind]) => h(`th.${kind}`, heading)))),
    h("tbody", rows.map((row) => h("tr", columns.map((column) => cell(row, column))))));
}

// facts lists the named values that aren't empty.
export function facts(pairs) {
  return h("dl", Object.entries(pairs).map(([name, value]) => value && [h("dt", name), h("dd", value)]));
}

export function notify(id, message) {
  const notice = document.getElementById(id);
  if (notice.textContent !== message) notice.textContent = message; // or a screen reader repeats it
  notice.hidden = !message;
}

// patch changes only what differs, so that a refresh leaves focus, selection, typing
// and scrolling alone. Whatever a kept element does must follow from its attributes.
export function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const alike = old.cloneNode().isEqualNode(fresh.cloneNode()) && old.childNodes.length === fresh.childNodes.length;
  if (!alike || old.nodeName === "FIGURE") return old.replaceWith(fresh); // a chart's listeners hold its samples
  [...fresh.childNodes].forEach((child, i) => patch(old.childNodes[i], child));
}
