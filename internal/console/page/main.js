// Shows the view that the address names, and keeps it fresh.

import { ask } from "./actions.js";
import { hasToken, setToken } from "./api.js";
import { card, h, link, notify, patch } from "./dom.js";
import { event } from "./event.js";
import { events } from "./events.js";
import { clock } from "./format.js";
import { history } from "./history.js";
import { key } from "./key.js";
import { outbox } from "./outbox.js";
import { overview } from "./overview.js";

// A view takes the address's parameters, and gives {title, body} and perhaps {at, problem}.
const views = new Map(Object.entries({ overview, events, event, key, outbox, history }));
const main = () => document.querySelector("main");

let timer;
let latest = 0; // an answer to an earlier request is dropped
let shown; // the address whose view is on the page

async function refresh() {
  clearTimeout(timer);
  const [turn, address, started] = [++latest, location.hash, Date.now()];
  const [name, search] = (address.slice(1) || "overview").split("?");
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;

  const view = views.get(name) ?? overview;
  const page = await view(Object.fromEntries(new URLSearchParams(search))).catch(failure);
  if (turn !== latest) return;
  show(page, address);
  // A slow answer means a busy database, which is then asked less often.
  if (!page.final) timer = setTimeout(refreshIfSeen, Math.min(2000 + 9 * (Date.now() - started), 20000));
}

function refreshIfSeen() {
  if (!document.hidden) refresh();
}

function show({ title, body, problem = "", at = Date.now(), final }, address) {
  document.title = `${problem ? "Trouble" : title} · Holdfast`;
  notify("problem", problem);
  if (body) {
    const fresh = h(problem && !final ? "main.stale" : "main", body);
    if (shown === address) patch(main(), fresh);
    else main().replaceWith(fresh);
    document.getElementById("updated").textContent = final ? "" : `As of ${clock(at)}`;
  } else if (shown === address) {
    main().classList.add("stale");
  } else {
    main().replaceChildren();
  }
  shown = address;
  main().querySelector("[autofocus]")?.focus();
}

function failure(error) {
  if (error.status === 401) return { title: "Sign in", body: signIn(), problem: hasToken() ? error.message : "", final: true };
  if (error.status === 400 || error.status === 404) {
    return { title: "Not here", body: [h("h1", "Not here"), h("p.text", error.message), link("overview", {}, "Back to the overview")] };
  }
  return { problem: error.message };
}

function signIn() {
  const onsubmit = (submit) => {
    submit.preventDefault();
    setToken(submit.target.elements.token.value.trim());
    shown = null;
    refresh();
  };
  return card("This console needs its token", null, h("form.filters.padded", { onsubmit },
    h("label", "HOLDFAST_CONSOLE_TOKEN", h("input", { name: "token", type: "password", required: true, autofocus: true })),
    h("div", h("button.primary", "Open"))));
}

document.addEventListener("click", (click) => {
  const request = click.target.closest("[data-request]")?.dataset.request;
  if (request) ask(JSON.parse(request), refresh);
});
document.addEventListener("visibilitychange", refreshIfSeen);
window.addEventListener("hashchange", () => {
  notify("outcome", "");
  scrollTo(0, 0);
  refresh();
});
refresh();
