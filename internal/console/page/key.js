// A key's timeline: settled up to here, this missing or failed, these waiting.

import { adviceCard } from "./actions.js";
import { get } from "./api.js";
import { badge, card, empty, h, link, text } from "./dom.js";
import { eventLink, eventTable, wish } from "./events.js";
import { age, count, plural, words } from "./format.js";
import { actionTable } from "./history.js";

// The events further back all wait for the same thing.
const eventsShown = 5;

export async function key({ consumer, key }) {
  const story = await get("key", { consumer, key });
  const all = link("events", { consumer, key }, "All its unsettled events");
  // Events aside are picked by their row's id. Their actions are on their own pages, where it is clear which is meant.
  const advice = story.advice.filter((one) => !one.filter.id);
  const timelines = story.timelines.map((t) =>
    card(["Timeline", t.producer && [" of producer ", text(t.producer)]], all, timeline(t, story)));
  return {
    title: "Key",
    body: [
      h("div", h("h1", "Key ", text(key)), h("p.dim", text(consumer), `, ${story.contract} order`)),
      h("div.pair", h("div.stack", timelines.length ? timelines : card("Timeline", null, empty("This consumer has no position for the key."))),
        advice.length > 0 && h("div", adviceCard(advice))),
      story.aside.total > 0 && card(`${plural(story.aside.total, "event")} parked aside, blocking nothing`, null, eventTable(story.aside.events)),
      story.actions.length > 0 && card("Actions on this key", null, actionTable(story.actions)),
    ],
  };
}

const range = ({ first, last }) => (first === last ? `${first}` : `${first} to ${last}`);
const stop = (tone, title, ...more) => h(`li.stack.${tone}`, h("div.row", title), more);

function timeline(t, story) {
  const events = t.waiting.events.slice(0, eventsShown);
  const rest = t.waiting.total - events.length;
  return h("ol.timeline",
    stop(t.started ? "good" : "held", h("strong", settled(t, story)),
      t.skipped.length > 0 && h("p.dim", `Given up on: ${t.skipped.map(range).join(", ")}`)),
    t.missing && stop("missing.bad", [h("strong", `Sequence ${range(t.missing)}`), badge("bad", "missing")],
      h("p", "It has not arrived. Once it does, what follows is released by itself.")),
    events.map(waiting),
    rest > 0 && stop("held", h("span.dim", `and ${count(rest)} more`)),
    t.waiting.total === 0 && stop("good", "Nothing waits"));
}

function settled(t, story) {
  if (story.contract === "independent") return "No order is kept";
  if (!t.started) return "Nothing has settled yet";
  return story.numbered ? `Settled up to sequence ${t.position}` : "Earlier events have settled";
}

function waiting(e) {
  const title = [e.sequence !== null && h("strong", `Sequence ${e.sequence}`), badge(e.state), eventLink(e), wish(e), h("span.dim", `${age(e.received_at)} ago`)];
  return stop(e.state, title, e.state !== "held" && h("p", h("strong", `${words(e.reason)}: `), text(e.detail)));
}
