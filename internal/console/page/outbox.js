// Messages that Kafka has refused.

import { actionButton } from "./actions.js";
import { get } from "./api.js";
import { card, empty, h, table, text } from "./dom.js";
import { age, count, duration, plural } from "./format.js";

const button = (verb, filter) => actionButton({ verb, filter, outbox: true });

export function backlog({ backlog, oldest_seconds }) {
  return backlog ? `${plural(backlog, "message")} not yet sent, the oldest for ${duration(oldest_seconds)}.` : "Everything has been sent.";
}

export async function outbox() {
  const { messages, unsendable, ...counts } = await get("outbox");
  const aside = unsendable > 1 && h("div.row", unsendable > messages.length && h("span.dim", `The oldest ${messages.length}. All:`), button("retry", {}));
  return {
    title: "Outbox",
    body: [
      h("div", h("h1", "Outbox"), h("p.dim", backlog(counts))),
      card(`${plural(unsendable, "message")} refused by Kafka`, aside,
        messages.length ? messageTable(messages) : empty("No message is unsendable.")),
    ],
  };
}

function messageTable(messages) {
  return table(messages, [
    ["Message", "", (m) => [text(m.id), h("div.dim", plural(m.size, "byte"))]],
    ["Topic and key", "", (m) => [text(m.topic), h("div.dim", text(m.key))]],
    ["Reason", "wide", (m) => text(m.reason)],
    ["Waiting", "number", (m) => count(m.waiting)],
    ["Age", "number", (m) => age(m.created_at)],
    ["", "actions", (m) => h("div.row", ["retry", "discard"].map((verb) => button(verb, { id: m.id, topic: m.topic })))],
  ]);
}
