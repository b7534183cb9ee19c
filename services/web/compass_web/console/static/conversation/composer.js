// The message box: Enter to send, replies, its options, and where a post leaves its author.
import "./asks.js";
import "./completion.js";
import { changeDraft, keepDraft } from "../forms/drafts.js";
import { isChanged, joined, SPENT, typedInto } from "../forms/fields.js";
import { toLatest } from "./history.js";

const hasKeyboard = matchMedia("(pointer: fine)");
const form = () => document.getElementById("composer");
const box = () => document.getElementById("draft");
const extras = () => [...form().querySelectorAll("#extras [name]")];
// The composer that the server is about to lead away from, to another topic.
let departing = null;

function countExtras() {
  if (!form()) return;
  const count = extras().filter(isChanged).length;
  Object.assign(document.getElementById("extras-count"), { textContent: count, hidden: !count });
}

function edited() {
  keepDraft(form());
  countExtras();
  box().focus();
}

function replyTo(id = "", words = "") {
  form().elements.reply_to.value = id;
  form().elements.reply_words.value = words;
  edited();
}

// What was typed there goes along, and the topic's name has done its work.
function arrive(from) {
  if (from.dataset.draft !== form().dataset.draft) {
    changeDraft(form().dataset.draft, (typed) => joined(typed, typedInto(from, SPENT)));
    changeDraft(from.dataset.draft, () => ({}));
  }
  form().elements.topic.value = form().elements.named_id.value = "";
  edited();
}

// The name in the Topic box outlasts a post, so it must follow its topic through a rename or a merge.
function followTopic() {
  const { topic, named_id: id } = form().elements;
  const options = [...topic.list.options];
  const named = options.find((each) => each.value.toLowerCase() === topic.value.trim().toLowerCase());
  if (named || !id.value) id.value = named?.dataset.id ?? "";
  else topic.value = options.find((each) => each.dataset.id === id.value)?.value ?? "";
  keepDraft(form());
}

function catchUp() {
  if (!form()) return;
  followTopic();
  countExtras();
}

document.addEventListener("page:shown", () => {
  if (departing && departing.action === form()?.action) arrive(departing);
  departing = null;
  catchUp();
});
document.addEventListener("page:updated", catchUp);
document.addEventListener("form:refilled", countExtras);
document.addEventListener("input", ({ target }) => {
  if (target === form()?.elements.topic) {
    form().elements.named_id.value = "";
    followTopic();
  }
  countExtras();
});
addEventListener("popstate", () => (departing = null));

document.addEventListener("keydown", (event) => {
  if (event.target !== box() || event.isComposing || event.defaultPrevented) return;
  if (event.key === "Escape" && form().elements.reply_to.value) {
    event.preventDefault();
    replyTo();
  }
  if (event.key !== "Enter" || event.shiftKey || (navigator.maxTouchPoints && !hasKeyboard.matches)) return;
  event.preventDefault();
  if (box().value.trim() || extras().some(isChanged)) form().requestSubmit();
  else form().querySelector(".retry")?.click();
}, true);

document.addEventListener("click", ({ target }) => {
  if (target.closest("a")) departing = null;
  const reply = target.closest("[data-reply]");
  if (reply) replyTo(reply.closest(".message").dataset.id, reply.dataset.reply);
  if (target.closest("#stop-replying")) replyTo();
  if (!target.closest("#clear-extras")) return;
  for (const field of extras()) field.value = "";
  edited();
});

// A browser cannot point at a field that is folded away.
document.addEventListener("invalid", ({ target }) => target.closest("#extras")?.setAttribute("open", ""), true);

document.addEventListener("formdata", ({ target, formData }) => {
  if (target !== form()) return;
  formData.delete("named_id");
  if (formData.get("at")) formData.set("at_utc", new Date(formData.get("at")).toJSON());
});

document.addEventListener("form:sent", ({ detail: { form: sender, fields, leadsOn } }) => {
  // A post or a merge may lead on to another topic.
  if (leadsOn && sender.closest("#composer, #rename-topic")) departing = form();
  if (sender !== form()) return;
  countExtras();
  // Unless they are being set for the next message.
  if (!extras().some(isChanged)) sender.querySelector("#extras").open = false;
  if (!(leadsOn || fields.get("delay") || fields.get("at"))) toLatest();
});
