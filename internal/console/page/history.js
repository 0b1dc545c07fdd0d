// What operators have done.

import { get } from "./api.js";
import { badge, card, empty, h, table, text } from "./dom.js";
import { pager } from "./events.js";
import { count, moment } from "./format.js";

export async function history(params) {
  const actions = await get("history", params);
  return {
    title: "History",
    body: [
      h("h1", "History"),
      card("Actions, newest first", pager("history", params, actions.length),
        actions.length ? actionTable(actions) : empty("No action has been taken.")),
    ],
  };
}

export function actionTable(actions) {
  return table(actions, [
    ["When", "short", (a) => moment(a.started_at)],
    ["Who", "", (a) => [text(a.who), h("div.dim", "role ", text(a.role))]],
    ["Action", "", (a) => [h("strong", a.command), " ", text(a.consumer), " ", !a.finished_at && badge("warn", "unfinished"), h("div.dim", h("code", text(a.target)))]],
    ["Why", "wide", (a) => text(a.why)],
    ["Changed", "number", (a) => count(a.done)],
  ]);
}
