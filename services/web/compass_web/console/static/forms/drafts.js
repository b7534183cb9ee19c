// Keeps what was typed into a form with `data-draft` until it is sent or cancelled.
import { fill, joined, refill, storable, typedInto, without } from "./fields.js";

// The draft that each form shows, since a live update may give a form another.
const shown = new WeakMap();
// The drafts that have been shown since the tab was loaded.
const seen = new Set();

// A tab outlives a session, and the next person must not be handed this one's drafts.
const placeOf = (key) => `draft:${JSON.stringify(document.getElementById("app").dataset, ["viewer", "base"])}:${key}`;
const read = (key) => JSON.parse(sessionStorage.getItem(placeOf(key))) ?? {};

function write(key, typed) {
  sessionStorage.removeItem(placeOf(key));
  try {
    if (Object.keys(typed).length) sessionStorage.setItem(placeOf(key), JSON.stringify(storable(typed)));
  } catch {
    // The browser's store is full. The text is still in its field, and can be sent.
  }
}

// None if the person has left it.
export const formOf = (key) => document.querySelector(`form[data-draft="${CSS.escape(key)}"]`);

export function keepDraft(form) {
  if (form?.dataset.draft) write(form.dataset.draft, typedInto(form, ":not([type=password])"));
}

export function changeDraft(key, change) {
  const form = formOf(key);
  if (!form) return write(key, change(read(key)));
  refill(form, change(typedInto(form)));
  keepDraft(form);
}

export const dropFromDraft = (key, sent) => changeDraft(key, (typed) => without(typed, sent));

// What has left the draft and is not confirmed. After a reload it is in the draft again.
export const keepUnsent = (key, typed) => write(`unsent:${key}`, typed);

function restore() {
  for (const form of document.querySelectorAll("form[data-draft]")) {
    const key = form.dataset.draft;
    if (shown.get(form) === key) continue;
    let typed = read(key);
    if (!seen.has(key)) {
      typed = joined(read(`unsent:${key}`), typed);
      keepUnsent(key, {});
    }
    (shown.has(form) ? refill : fill)(form, typed);
    shown.set(form, key);
    seen.add(key);
    keepDraft(form);
  }
}

document.addEventListener("page:shown", restore, true);
document.addEventListener("page:updated", restore, true);
document.addEventListener("input", ({ target }) => keepDraft(target.form));
document.addEventListener("reset", ({ target }) => target.dataset.draft && write(target.dataset.draft, {}));
