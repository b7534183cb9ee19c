// Sends forms without leaving the page, so that a refusal loses nothing that was typed.
// Each post carries a `request_id`. A form asks for more by its attributes:
//   data-draft="KEY"  what is typed outlasts the page; a field with data-sticky outlasts a send too
//   data-edits        it also sends starting values, for `Visit.edits`
//   data-steps        Enter moves on to the next fieldset
//   data-confirm      it asks this first
//   data-submit       on a field: choosing sends the form
import "./controls.js";
import { dropFromDraft, keepDraft } from "./drafts.js";
import { fill, rebase, remainder, shownIn, startingValues, typedInto, without } from "./fields.js";
import { announce, go, refresh, toast } from "./page.js";
import { fingerprint, follow, post } from "./sending.js";

const SPENT = ":not([data-sticky])";
const WRITTEN = `:is(textarea, input:not([type=checkbox], [type=radio]))${SPENT}`;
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
  const queue = queues.get(form) ?? [];
  if (queue.length && queue.at(-1).action === action && fingerprint(queue.at(-1).fields) === fingerprint(fields)) return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const typed = showsStored(form) ? shownIn(form) : typedInto(form, SPENT);
  queue.push({ action, fields, typed, written: typedInto(form, WRITTEN), typedOver: [], draft: form.dataset.draft });
  if (queue.length === 1) drain(form, queue);
});

// Text that is on its way may be typed over, and then the box no longer holds it.
document.addEventListener("beforeinput", ({ target }) => {
  const queue = queues.get(target.form) ?? [];
  const last = queue.at(-1);
  if (!last || !target.matches("textarea") || showsStored(target.form)) return;
  if (target.selectionStart >= (last.typed[target.name]?.length ?? 0)) return;
  for (const sending of queue) delete sending.typed[target.name];
  last.typedOver.push(target.name);
});

async function drain(form, queue) {
  queues.set(form, queue);
  form.ariaBusy = "true";
  hideError(form);
  while (queue.length) {
    const answer = await post(queue[0].action, bodyOf(form, queue[0].fields));
    const sent = queue.shift();
    // What waited is still in the form, and must not overtake what failed.
    if (!answer.ok) {
      giveBack(form, [sent, ...queue.splice(0)]);
      fail(form, answer);
    } else {
      if (!showsStored(form)) strip(queue, sent);
      succeed(form, sent, answer);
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

// The sends that wait were typed after what has now gone, until that was typed over.
function strip(queue, sent) {
  for (const [name, gone] of Object.entries(sent.written)) {
    let before = sent;
    for (const waiting of queue) {
      if (before.typedOver.includes(name) || !(name in waiting.written)) break;
      const left = (waiting.written[name] = remainder(waiting.written[name], gone));
      if (name in waiting.typed) waiting.typed[name] = left;
      waiting.fields.delete(name);
      for (const value of [left].flat()) waiting.fields.append(name, value);
      before = waiting;
    }
  }
}

function giveBack(form, unsent) {
  for (const { typedOver, written } of unsent.reverse()) {
    for (const name of typedOver) {
      const box = form.elements[name];
      if (!box.value.includes(written[name])) box.value = [written[name], box.value].filter(Boolean).join("\n");
      if (form.isConnected) keepDraft(form);
    }
  }
}

function succeed(form, sent, answer) {
  const hasLeft = !form.isConnected;
  announce("form:sent", { form, fields: sent.fields });
  if (showsStored(form)) rebase(form, sent.typed);
  else if (sent.draft) emptyDraft(sent);
  else empty(form, sent);
  if (!Object.keys(typedInto(form, SPENT)).length) form.closest("dialog")?.close();
  follow(answer, hasLeft);
}

// The person may have left meanwhile, or come back to a new copy of the form.
function emptyDraft(sent) {
  const form = document.querySelector(`form[data-draft="${CSS.escape(sent.draft)}"]`);
  if (form) empty(form, sent);
  else dropFromDraft(sent.draft, sent.typed);
}

function empty(form, sent) {
  const left = without(typedInto(form), sent.typed);
  form.reset();
  fill(form, left);
  keepDraft(form);
}

function fail(form, { text, now }) {
  // After a conflict the person has seen these values, so saving again replaces them.
  if (now) rebase(form, now);
  const hasNoRoom = form.matches(".inline") || form.querySelector("[data-submit]");
  if (hasNoRoom) {
    form.reset();
    // If only the answer was lost, the change is stored.
    refresh();
  }
  if (hasNoRoom || !form.checkVisibility()) return toast(text, true);
  let error = form.querySelector(".error");
  if (!error) {
    error = Object.assign(document.createElement("p"), { className: "error", role: "alert" });
    error.dataset.added = "";
    form.prepend(error);
  }
  error.dataset.keep = "";
  error.textContent = text;
  error.hidden = false;
  error.scrollIntoView({ block: "nearest" });
}

const hideError = (form) => form.querySelector(".error")?.setAttribute("hidden", "");

document.addEventListener("reset", ({ target }) => hideError(target));
