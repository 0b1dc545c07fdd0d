// The buttons, and the dialog that tries an action dry and asks why.

import { post } from "./api.js";
import { card, facts, h, notify, text } from "./dom.js";
import { count, plural, visible, words } from "./format.js";

const verbs = {
  retry: { label: "Retry", noun: "event", means: "The events get fresh attempts, in their order." },
  force: { label: "Force", noun: "event", final: true, means: "The events take effect outside the order, beside what was already applied." },
  skip: { label: "Skip", noun: "event", final: true, means: "The events settle with no effect, and their keys go on." },
  discard: { label: "Discard", noun: "event", final: true, means: "The events are dropped. Their numbers stay owed, so a key that waits for one goes on waiting." },
  "accept-gap": { label: "Accept gap", noun: "key", final: true, means: "The missing numbers are given up on, and the held events go ahead." },
  pause: { label: "Pause", noun: "consumer", means: "All its instances stop, and its lag grows until you resume it." },
  resume: { label: "Resume", noun: "consumer", means: "Its instances go on from where they stopped." },
};

const outboxVerbs = {
  retry: { label: "Retry", noun: "message", means: "The messages are offered to Kafka again, each before those that wait behind it." },
  discard: { label: "Discard", noun: "message", final: true, means: "The messages are never sent, and their keys go on. A numbered event leaves a gap." },
};

const describe = ({ verb, force, outbox }) => (outbox ? outboxVerbs : verbs)[force ? "force" : verb];

export function actionButton({ verb, filter, force, outbox, when }) {
  const button = h("button", { type: "button", title: when ?? "" }, describe({ verb, force, outbox }).label, "…");
  button.dataset.request = JSON.stringify({ verb, filter, force, outbox });
  return button;
}

// adviceCard offers each action as a button, and as a line for a shell.
export function adviceCard(advice) {
  return advice?.length > 0 && card("What you can do", null, h("div.stack.padded", advice.map((one) => [
    h("div.row", actionButton(one), h("span", one.when)),
    h("pre.dim", visible(one.command)),
  ])));
}

// leftAlone tells of the events that were picked but not changed.
function leftAlone(report) {
  return [
    report.matched === 0 && "Nothing matches any more: it has changed since it was shown.",
    report.needless > 0 && `${count(report.needless)} needed nothing.`,
    report.need_force > 0 && `${count(report.need_force)} can only be forced.`,
    report.changed_meanwhile > 0 && `${count(report.changed_meanwhile)} changed meanwhile, and were left alone.`,
  ].filter(Boolean).join(" ");
}

export async function ask({ outbox, ...request }, then) {
  const { label, noun, means, final } = describe({ ...request, outbox });
  const path = outbox ? "outbox/actions" : "actions";
  const status = h("p.notice", { role: "status" }, "Counting…");
  const who = h("input", { name: "who", required: true, value: localStorage.getItem("who") ?? "" });
  const why = h("input", { name: "why", required: true, autocomplete: "off" });
  const confirm = h("button.primary", { disabled: true }, label);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const picked = Object.entries(request.filter).filter(([name]) => name !== "revision");
  const form = h("form.stack", h("h1", label), h("p", means, final && h("strong", " This can't be undone.")),
    facts(Object.fromEntries(picked.map(([name, value]) => [words(name), text(value)]))), status,
    h("label", "Why? This goes into the history.", why), h("label", "Your name", who), h("footer.row", cancel, confirm));
  const dialog = h("dialog", { ariaLabel: label, onclose: () => dialog.remove() }, form);
  const tell = (tone, message) => Object.assign(status, { className: `notice ${tone}`, textContent: message });

  form.onsubmit = async (submit) => {
    submit.preventDefault();
    localStorage.setItem("who", who.value);
    confirm.disabled = cancel.disabled = true;
    tell("wait", "Working. Keep this tab open.");
    try {
      const report = await post(path, { ...request, who: who.value, why: why.value });
      notify("outcome", `${label}: recorded for ${plural(report.done, noun)}. ${leftAlone(report)}`);
      dialog.close();
      then();
    } catch (error) {
      const partly = error.status === 400 ? "" : "\nA part may be done: see the history. It is safe to repeat.";
      tell("bad", error.message + partly);
      confirm.disabled = cancel.disabled = false;
    }
  };
  document.body.append(dialog);
  dialog.showModal();

  try {
    const report = await post(path, { ...request, dry_run: true });
    tell(final ? "warn" : "wait", `This would change ${plural(report.done, noun)}. ${leftAlone(report)}`);
    confirm.disabled = report.done === 0;
  } catch (error) {
    tell("bad", error.message);
  }
}
