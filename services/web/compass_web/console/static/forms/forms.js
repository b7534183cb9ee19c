// Sends forms without leaving the page, so that a refusal loses nothing that was typed.
// Each post carries a `request_id`. A form asks for more by its attributes:
//   data-draft="KEY"  what is typed outlasts the page; a field with data-sticky outlasts a send too
//   data-outbox       with a draft: it is emptied at once, for the next message
//   data-edits        it also sends starting values, for `Visit.edits`
//   data-steps        Enter moves on to the next fieldset
//   data-confirm      it asks this first
//   data-submit       on a field: choosing sends the form
import "./controls.js";
import { dropFromDraft } from "./drafts.js";
import { hideError, showError } from "./errors.js";
import { rebase, refill, shownIn, SPENT, startingValues, typedInto, without } from "./fields.js";
import { putInOutbox } from "./outbox.js";
import { announce, go, refresh, toast } from "../page.js";
import { fingerprint, follow, leadsOn, post } from "./sending.js";

// For each form: the send that is under way, and then those that were asked for meanwhile.
const queues = new WeakMap();

// Such a form shows stored values, where others start empty again.
const showsStored = (form) => form.matches("[data-edits]") || form.querySelector("[data-submit]");

document.addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  event.preventDefault();
  const form = event.target;
  const fields = new FormData(form, event.submitter);
  const action = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  if (form.getAttribute("method") !== "post") return go(`${action ?? location.pathname}?${new URLSearchParams(fields)}`);
  if (form.matches("[data-outbox]")) return putInOutbox(form, action, bodyOf(form, fields));
  const queue = queues.get(form) ?? [];
  if (queue.length && queue.at(-1).action === action && fingerprint(queue.at(-1).fields) === fingerprint(fields)) return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  queue.push({ action, fields, typed: showsStored(form) ? shownIn(form) : typedInto(form, SPENT) });
  if (queue.length === 1) drain(form, queue);
});

async function drain(form, queue) {
  queues.set(form, queue);
  form.ariaBusy = "true";
  hideError(form);
  while (queue.length) {
    const answer = await post(queue[0].action, bodyOf(form, queue[0].fields));
    if (answer.ok) succeed(form, queue.shift(), answer);
    else {
      // What waited is still in the form, and must not overtake what failed.
      queue.length = 0;
      fail(form, answer);
    }
  }
  form.ariaBusy = null;
}

function bodyOf(form, fields) {
  const body = form.getAttribute("enctype") === "multipart/form-data" ? new FormData() : new URLSearchParams();
  for (const [name, value] of fields) body.append(name, value);
  if (form.matches("[data-edits]")) for (const [name, value] of startingValues(form)) body.append(`was-${name}`, value);
  return body;
}

function succeed(form, { fields, typed }, answer) {
  announce("form:sent", { form, fields, leadsOn: leadsOn(answer) });
  if (showsStored(form)) rebase(form, typed);
  else if (form.dataset.draft) dropFromDraft(form.dataset.draft, typed);
  else refill(form, without(typedInto(form), typed));
  if (!Object.keys(typedInto(form, SPENT)).length) form.closest("dialog")?.close();
  follow(answer, !form.isConnected);
}

function fail(form, { text, now }) {
  // After a conflict the person has seen these values, so saving again replaces them.
  if (now) rebase(form, now);
  if (!form.matches(".inline") && !form.querySelector("[data-submit]")) return showError(form, text);
  form.reset();
  toast(text, true);
  // If only the answer was lost, the change is stored.
  refresh();
}
