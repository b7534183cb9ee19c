// Keeps what was typed into a form with `data-draft` until it is sent or cancelled.
import { fill, typedInto, without } from "./fields.js";

const KEPT = ":not([type=password], [type=file])";
// The draft that each form shows, since a live update may give a form another.
const shown = new WeakMap();

// A tab outlives a session, and the next person must not be handed this one's drafts.
const placeOf = (key) => `draft:${JSON.stringify(document.getElementById("app").dataset, ["viewer", "base"])}:${key}`;
const read = (key) => JSON.parse(sessionStorage.getItem(placeOf(key))) ?? {};

function write(key, typed) {
  sessionStorage.removeItem(placeOf(key));
  try {
    if (Object.keys(typed).length) sessionStorage.setItem(placeOf(key), JSON.stringify(typed));
  } catch {
    // The browser's store is full. The text is still in its field, and can be sent.
  }
}

export function keepDraft(form) {
  if (form?.dataset.draft) write(form.dataset.draft, typedInto(form, KEPT));
}

export const dropFromDraft = (key, sent) => write(key, without(read(key), sent));

function restore() {
  for (const form of document.querySelectorAll("form[data-draft]")) {
    if (shown.get(form) === form.dataset.draft) continue;
    const typed = read(form.dataset.draft);
    if (shown.has(form)) form.reset();
    shown.set(form, form.dataset.draft);
    fill(form, typed);
    keepDraft(form);
  }
}

document.addEventListener("page:shown", restore, true);
document.addEventListener("page:updated", restore, true);
document.addEventListener("input", ({ target }) => keepDraft(target.form));
document.addEventListener("reset", ({ target }) => target.dataset.draft && write(target.dataset.draft, {}));
