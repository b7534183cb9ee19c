// The message box: drafts, Enter to send, and completion of @mentions.
import { toEnd } from "./history.js";

const MOST_CHOICES = 8;
const hasKeyboard = matchMedia("(pointer: fine)");
const box = () => document.getElementById("draft");
const list = () => document.getElementById("mentions");
// A tab outlives a session, and the next person must not be handed this one's drafts.
const draftKey = (form) => `draft:${form.dataset.author}:${form.getAttribute("action")}`;
// Read anew for each mention, since members come and go.
let mentionable = null;

function edited() {
  const draft = { text: box().value, topic: box().form.elements.topic.value };
  sessionStorage.setItem(draftKey(box().form), JSON.stringify(draft));
  // The same id for the same text, so that sending again after a lost answer posts once.
  box().form.elements.request_id.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
}

const typedMention = () => /(?<![\w/\\@])[@\uff20]([\w./-]*)$/.exec(box().value.slice(0, box().selectionStart).slice(-200));

async function suggest() {
  if (!typedMention()) return dismiss();
  mentionable ??= fetch(box().form.dataset.mentionable).then((response) => response.json()).catch(() => []);
  const members = await mentionable;
  const typed = box() && typedMention()?.[1].toLowerCase();
  if (typeof typed !== "string") return;
  const choices = members.filter(([name]) => name.includes(typed));
  choices.sort(([a], [b]) => b.startsWith(typed) - a.startsWith(typed));
  list().replaceChildren(...choices.slice(0, MOST_CHOICES).map(([name, hint], index) => {
    const option = Object.assign(document.createElement("li"), { id: `mention-${index}`, role: "option" });
    option.dataset.name = name;
    option.append(`@${name}`, Object.assign(document.createElement("small"), { textContent: hint }));
    return option;
  }));
  list().hidden = !choices.length;
  select(list().firstChild);
}

function select(option) {
  for (const each of list().children) each.ariaSelected = each === option;
  box().setAttribute("aria-activedescendant", option?.id ?? "");
}

function dismiss() {
  mentionable = null;
  list().hidden = true;
  select(null);
}

function complete(option) {
  const [end, typed] = [box().selectionStart, typedMention()];
  if (typed) box().setRangeText(`@${option.dataset.name} `, end - typed[0].length, end, "end");
  edited();
  dismiss();
}

document.addEventListener("page:shown", () => {
  mentionable = null;
  if (!box()) return;
  const draft = JSON.parse(sessionStorage.getItem(draftKey(box().form)));
  if (draft?.text) {
    box().value ||= draft.text;
    box().form.elements.topic.value ||= draft.topic;
  }
  edited();
});

document.addEventListener("input", ({ target }) => {
  if (!target.closest("#composer")) return;
  edited();
  if (target === box()) suggest();
});

document.addEventListener("keydown", (event) => {
  if (event.target !== box() || event.isComposing) return;
  const chosen = !list().hidden && list().querySelector('[aria-selected="true"]');
  const send = () => box().value.trim() && box().form.requestSubmit();
  const actions = chosen
    ? {
        ArrowDown: () => select(chosen.nextSibling ?? list().firstChild),
        ArrowUp: () => select(chosen.previousSibling ?? list().lastChild),
        Enter: () => complete(chosen),
        Tab: () => complete(chosen),
        Escape: dismiss,
      }
    : { Enter: !event.shiftKey && (hasKeyboard.matches || !navigator.maxTouchPoints) && send };
  if (!actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
}, true);

document.addEventListener("mousedown", (event) => {
  const option = event.target.closest("#mentions li");
  if (!option) return;
  event.preventDefault();
  complete(option);
});
document.addEventListener("focusout", ({ target }) => target === box() && dismiss());

document.addEventListener("click", ({ target }) => {
  const reply = target.closest("[data-reply]");
  if (!reply || !box()) return;
  box().form.elements.topic.value = reply.dataset.reply;
  edited();
  box().focus();
});

document.addEventListener("submit", ({ target }) => {
  if (target.matches("#composer")) target.querySelector("#mentions").hidden = true;
});

document.addEventListener("form:sent", (event) => {
  const { form, fields } = event.detail;
  if (!form.matches("#composer")) return;
  event.preventDefault();
  sessionStorage.removeItem(draftKey(form));
  if (!form.isConnected) return;
  // Whatever was typed while it was on its way stays.
  const sent = fields.get("text").replaceAll("\r\n", "\n");
  if (box().value.startsWith(sent)) box().value = box().value.slice(sent.length);
  edited();
  toEnd();
  document.getElementById("latest")?.click();
});
