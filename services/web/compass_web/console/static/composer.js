// The message box: Enter to send, replies, its options, and where a post leaves its author.
import "./asks.js";
import "./completion.js";
import { dropFromDraft, keepDraft } from "./drafts.js";
import { isChanged } from "./fields.js";
import { toLatest } from "./history.js";

const hasKeyboard = matchMedia("(pointer: fine)");
const form = () => document.getElementById("composer");
const box = () => document.getElementById("draft");
const extras = () => [...form().querySelectorAll("#extras [name]")];
// The composer that has just posted outside its own topic, to which the server leads on.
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

// What was typed while the post was on its way goes along, and the topic's name has done its work.
function arrive(from) {
  const text = from.ariaBusy ? "" : from.elements.text.value;
  dropFromDraft(from.dataset.draft, { text, topic: from.elements.topic.value });
  if (from.dataset.draft !== form().dataset.draft) box().value += text;
  form().elements.topic.value = "";
  edited();
}

document.addEventListener("page:shown", () => {
  if (departing && departing.action === form()?.action) arrive(departing);
  departing = null;
  countExtras();
});
document.addEventListener("page:updated", countExtras);
document.addEventListener("input", countExtras);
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
  if (target === form() && formData.get("at")) formData.set("at_utc", new Date(formData.get("at")).toJSON());
});

document.addEventListener("form:sent", ({ detail: { form: sender, fields } }) => {
  if (sender !== form()) return;
  sender.querySelector("#extras").open = false;
  if (fields.get("delay") || fields.get("at")) return;
  if (fields.get("topic_id") && (fields.get("topic").trim() || fields.get("timeout"))) departing = sender;
  else toLatest();
});
