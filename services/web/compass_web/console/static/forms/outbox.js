// Messages that have left their box and are not confirmed. They go in order, and once each.
import { changeDraft, dropFromDraft, formOf, keepUnsent } from "./drafts.js";
import { hideError, showError } from "./errors.js";
import { joined, SPENT, typedInto } from "./fields.js";
import { announce } from "../page.js";
import { follow, forgetUnconfirmed, leadsOn, post } from "./sending.js";

// By the key of their draft, so that they outlast a visit to another page.
const outboxes = new Map();

const isEmpty = (form) => !Object.keys(typedInto(form, SPENT)).length;
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function putInOutbox(form, action, body) {
  const key = form.dataset.draft;
  if (!outboxes.has(key)) outboxes.set(key, { key, entries: [], isSending: false });
  const outbox = outboxes.get(key);
  // With nothing in the box, it is a second press of the button, or a wish to try again.
  if (!isEmpty(form) || !outbox.entries.length) {
    const typed = typedInto(form, SPENT);
    outbox.entries.push({ action, body, typed });
    dropFromDraft(key, typed);
  }
  drain(outbox);
}

async function drain(outbox) {
  if (outbox.isSending) return show(outbox);
  const { key, entries } = outbox;
  hideError(formOf(key));
  outbox.isSending = true;
  while (outbox.isSending) {
    show(outbox);
    const answer = await post(entries[0].action, entries[0].body);
    const form = formOf(key);
    if (answer.ok) {
      const { body } = entries.shift();
      if (form) announce("form:sent", { form, fields: body, leadsOn: leadsOn(answer) });
      follow(answer, !form);
    } else {
      // One that may have arrived stays apart from other text, or its repeat would not be known.
      if (answer.isRefusal || (entries.length === 1 && form && isEmpty(form))) giveBack(outbox);
      showError(form, answer.text);
    }
    outbox.isSending = answer.ok && entries.length > 0;
  }
  show(outbox);
}

const textOf = (entries) => entries.map(({ typed }) => typed).reduce(joined, {});

function giveBack({ key, entries }) {
  const unsent = textOf(entries.splice(0));
  changeDraft(key, (typed) => joined(unsent, typed));
  if (formOf(key)) announce("form:refilled");
}

function show(outbox) {
  keepUnsent(outbox.key, textOf(outbox.entries));
  const form = formOf(outbox.key);
  if (!form) return;
  let list = form.querySelector(".outbox");
  if (!outbox.entries.length) return list?.remove();
  if (!list) {
    form.prepend((list = create("div", { className: "outbox" })));
    list.dataset.added = "";
  }
  const state = outbox.isSending ? "Sending" : "Not sent";
  const name = form.querySelector("textarea").name;
  list.replaceChildren(...outbox.entries.map(({ typed }) => create("p", { className: "truncate", textContent: `${state}: ${typed[name] ?? "…"}` })));
  if (outbox.isSending) return;
  const edit = () => {
    giveBack(outbox);
    show(outbox);
  };
  list.append(
    create("button", { type: "button", className: "button small retry", textContent: "Send again", onclick: () => drain(outbox) }),
    create("button", { type: "button", className: "button small quiet", textContent: "Edit", onclick: edit }),
  );
}

document.addEventListener("page:shown", () => outboxes.forEach(show));

// Whoever clears the box has given that message up, and may later mean the same words anew.
document.addEventListener("input", ({ target: { form } }) => {
  if (form?.matches("[data-outbox]") && isEmpty(form)) forgetUnconfirmed(form.getAttribute("action"));
});
