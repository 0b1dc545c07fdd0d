// The list of unsettled events, and the pieces of it that other views share.

import { get, pageSize } from "./api.js";
import { badge, card, empty, h, link, query, table, text } from "./dom.js";
import { age, count, plural, words } from "./format.js";

export async function events(params) {
  const { events, total, choices } = await get("events", params);
  const story = params.consumer && params.key && link("key", { consumer: params.consumer, key: params.key }, "This key's timeline");
  return {
    title: "Events",
    body: [
      h("h1", "Unsettled events"),
      filters(params, choices),
      card(plural(total, "event") + (params.cause ? " of one cause" : ""),
        h("div.row", story, pager("events", params, events.length, total)),
        events.length ? eventTable(events) : empty("No unsettled event matches.")),
    ],
  };
}

function filters(params, choices) {
  const field = (name) => {
    const option = (value) => h("option", { value, selected: value === params[name] }, words(value) || "any");
    const input = choices[name] ? h("select", { name }, ["", ...choices[name]].map(option)) : h("input", { name, value: params[name] ?? "" });
    return h("label", words(name), input);
  };
  const onsubmit = (submit) => {
    submit.preventDefault();
    location.hash = `events?${query(Object.fromEntries(new FormData(submit.target)))}`;
  };
  return h("form.filters", { onsubmit }, ["consumer", "key", "event_id", "type", "state", "reason"].map(field), h("button.primary", "Filter"));
}

// Without a total, a full page is taken to have a next one.
export function pager(view, params, length, total) {
  const offset = Number(params.offset ?? 0);
  const more = total === undefined ? length === pageSize : offset + length < total;
  return (offset > 0 || more) && h("div.row",
    offset > 0 && link(view, { ...params, offset: Math.max(offset - pageSize, 0) }, "Previous"),
    length > 0 && h("span.dim", `${count(offset + 1)} to ${count(offset + length)}`),
    more && link(view, { ...params, offset: offset + pageSize }, "Next"));
}

export const place = (record) => `${record.topic}, partition ${record.partition}, offset ${record.offset}`;
export const eventLink = (e) => link("event", { id: e.id }, text(e.event_id || `record ${e.offset}`));
export const keyLink = (e) => e.key && link("key", { consumer: e.consumer, key: e.key }, text(e.key));
export const wish = (e) => e.request && badge("wait", `${e.request === "recall" ? "retry" : e.request} requested`);

export function eventTable(events) {
  return table(events, [
    ["State", "short", (e) => badge(e.state)],
    ["Event", "", eventLink],
    ["Key", "", keyLink],
    ["Sequence", "number", (e) => e.sequence],
    ["Reason", "wide", (e) => [h("strong", `${words(e.reason)}: `), text(e.detail), " ", wish(e)]],
    ["Consumer", "short", (e) => text(e.consumer)],
    ["Age", "number", (e) => age(e.received_at)],
  ]);
}
