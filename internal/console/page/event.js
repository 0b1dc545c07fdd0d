// One event: why it is unsettled, and what it says.

import { adviceCard } from "./actions.js";
import { get } from "./api.js";
import { badge, card, facts, h, text } from "./dom.js";
import { keyLink, place, wish } from "./events.js";
import { moment, plural, visible, words } from "./format.js";

export async function event({ id }) {
  const e = await get("event", { id });
  // With the revision, an action leaves the event alone if it has changed since.
  const advice = e.advice?.map((one) => ({ ...one, filter: { ...one.filter, revision: e.revision } }));
  const own = card(e.first_copy ? "This copy" : "The record", badge(e.state), h("div.stack.padded",
    facts({ ...arrival(e), "Kafka key": e.record_key.size > 0 && text(e.record_key.text) }),
    e.headers.size > 0 && content(e.headers), content(e.value, e.first_value)));
  return {
    title: "Event",
    body: [
      h("div.row", h("h1", e.event_id ? ["Event ", text(e.event_id)] : "A record without an event id"), wish(e)),
      h(`p.notice.${e.state}`, h("strong", `${e.state}, ${words(e.reason)}: `), text(e.detail)),
      facts({
        Consumer: text(e.consumer),
        Key: e.key && [keyLink(e), e.in_line ? ", which waits" : ", which goes on"],
        Type: e.type && [text(e.type), `, version ${e.version}`],
        Producer: e.producer && text(e.producer),
        Attempts: e.attempts > 0 && [e.attempts, e.retry_at && `, the next at ${moment(e.retry_at)}`],
      }),
      h("div.pair", own, e.first_copy && firstCopy(e)),
      adviceCard(advice),
    ],
  };
}

const arrival = (record) => ({ Sequence: `${record.sequence ?? ""}`, Received: moment(record.received_at), From: text(place(record)) });

function firstCopy({ first_copy: first, first_value, value }) {
  return card("The first copy", badge(first.state === "settled" ? "good" : first.state, first.state), h("div.stack.padded",
    facts(arrival(first)),
    first_value ? content(first_value, value)
      : h("p.dim", "Holdfast keeps only a fingerprint of its content. Kafka may still have the record, at the place above.")));
}

// content marks the lines that the other copy, if there is one, doesn't have.
function content({ text, size, cut }, other) {
  const others = new Set(other?.text.split("\n"));
  const lines = text.split("\n").map((line) => [other && !others.has(line) ? h("mark", visible(line)) : visible(line), "\n"]);
  return [
    h("pre", { tabIndex: 0 }, size ? (other ? lines : visible(text)) : "(empty)"),
    cut && h("p.dim", `The start of ${plural(size, "byte")}. The view holdfast.unsettled has them all.`),
  ];
}
