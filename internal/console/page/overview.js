// The first page: is anything stuck, where, and why?

import { actionButton } from "./actions.js";
import { get } from "./api.js";
import { chart } from "./chart.js";
import { badge, card, empty, h, link, table, text } from "./dom.js";
import { age, clock, compact, count, duration, plural, words } from "./format.js";
import { backlog } from "./outbox.js";

const states = ["parked", "retrying", "held"];

export async function overview() {
  const { at, problem, more_causes, outbox, ...seen } = await get("overview");
  if (!at) return { title: "Overview", problem, body: !problem && empty("Asking the database…") };
  const [consumers, causes] = [seen.consumers ?? [], seen.causes ?? []];
  const title = headline(consumers, outbox);
  return {
    title, at,
    problem: problem && `${problem}\nBelow is how things stood at ${clock(at)}. The console keeps trying.`,
    body: [
      h("div", h("h1", title), h("p.dim", remarks(consumers))),
      outboxNotice(outbox),
      consumers.length > 0 && card("Consumers", null, consumers.map(consumer)),
      causes.length > 0 && card("Causes", h("span.dim", more_causes && "Only the largest groups"), causeTable(causes)),
    ],
  };
}

const total = (consumers, state) => consumers.reduce((sum, c) => sum + c[state], 0);
const idle = (c) => !c.replaced_by && (c.paused || c.readers === 0);
const late = (outbox) => outbox.oldest_seconds > 60;

function headline(consumers, outbox) {
  const [parked, retrying, held] = states.map((state) => total(consumers, state));
  const stopped = consumers.filter(idle).length;
  if (parked) return `${plural(parked, "event")} ${parked === 1 ? "needs" : "need"} attention`;
  if (outbox.unsendable) return `${plural(outbox.unsendable, "message")} can't be sent`;
  if (retrying) return `${plural(retrying, "event")} being retried`;
  if (held) return `${plural(held, "event")} waiting for an earlier one`;
  if (late(outbox)) return "The outbox is behind";
  if (consumers.length === 0) return "No consumer has used this database yet";
  return stopped ? `${plural(stopped, "consumer")} not reading` : "Nothing is stuck";
}

function remarks(consumers) {
  const counts = states.map((state) => `${count(total(consumers, state))} ${state}`).join(", ");
  const stopped = consumers.filter(idle).map((c) => c.name).join(", ");
  return `${counts}.${stopped && ` Not reading, so actions wait: ${stopped}.`}`;
}

function outboxNotice(outbox) {
  const refused = outbox.unsendable > 0 && `Kafka has refused ${plural(outbox.unsendable, "message")}. `;
  return (refused || late(outbox)) && h(`p.notice.${refused ? "bad" : "warn"}`, refused, backlog(outbox), " ", link("outbox", {}, "See the outbox"));
}

function consumer(c) {
  const { samples } = c;
  const filter = { consumer: c.name };
  if (c.replaced_by) return h("article.consumer", h("div.row", h("h3", text(c.name)), h("span.dim", "replaced by ", text(c.replaced_by))));
  const running = c.paused ? badge("warn", "paused") : c.readers ? badge("good", "reading") : badge("bad", "not running");
  const unsettled = states.filter((state) => c[state]);
  return h("article.consumer",
    h("div.stack",
      h("div.row", h("h3", text(c.name)), running),
      h("div.row", h("span.dim", `${c.contract}, ${plural(c.readers, "instance")}`), actionButton({ verb: c.paused ? "resume" : "pause", filter })),
      c.rebuilds && h("span.dim", "rebuilding ", text(c.rebuilds), `: ${Math.floor(100 * (c.progress ?? 0))}%`),
      h("div.row", unsettled.map((state) => link("events", { ...filter, state }, badge(state, `${count(c[state])} ${state}`))),
        unsettled.length === 0 && h("span.dim", "nothing unsettled"))),
    chart({ title: "Lag", tone: "wait", samples, field: "lag", floor: 100, format: compact }),
    chart({ title: "Records a second", tone: "good", samples, field: "rate", floor: 10, format: compact }),
    chart({ title: "Oldest unsettled", tone: "warn", samples, field: "oldest", floor: 600, format: (s) => (s ? duration(s) : "none") }));
}

function causeTable(causes) {
  return table(causes, [
    ["State", "short", (c) => badge(c.state)],
    ["Cause", "wide", (c) => [link("events", c.filter, h("strong", words(c.reason))), " ", h("code.dim", text(c.type)), h("div", text(c.detail))]],
    ["Consumer", "short", (c) => text(c.consumer)],
    ["Events", "number", (c) => link("events", c.filter, count(c.count))],
    ["Oldest", "number", (c) => age(c.oldest)],
    ["", "actions", (c) => h("div.row", c.advice?.map(actionButton) ?? link("events", c.filter, "See the keys"))],
  ]);
}
