// How buttons, selects, dialogs and menus behave on every page.
import { base, refresh } from "../page.js";

// After the first click the page changes, and the second would land on another button.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button")?.type === "submit") event.preventDefault();
}, true);

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.key !== "Enter" || event.isComposing || !target.matches("form button, form input")) return;
  if (event.repeat) return event.preventDefault();
  const steps = target.matches("input") ? [...target.closest("[data-steps]")?.querySelectorAll("fieldset") ?? []] : [];
  const next = steps[steps.indexOf(target.closest("fieldset")) + 1];
  if (!next) return;
  event.preventDefault();
  (next.querySelector(":checked") ?? next.querySelector("input, textarea, select")).focus();
});

// A closed select changes with each arrow key, and only the choice that it rests on is meant.
const REST_MS = 1200;
let isStepping = false;
let unsaved;
let timer;

function saveChoice() {
  clearTimeout(timer);
  const field = unsaved;
  unsaved = null;
  if (field?.isConnected) field.form.requestSubmit();
}

document.addEventListener("pointerdown", () => (isStepping = false));
document.addEventListener("keydown", ({ target, key }) => {
  isStepping = target.matches("select[data-submit]") && key !== "Enter";
  if (key === "Enter") saveChoice();
});
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-submit]")) return;
  unsaved = target;
  clearTimeout(timer);
  if (isStepping) timer = setTimeout(saveChoice, REST_MS);
  else saveChoice();
});
document.addEventListener("focusout", saveChoice);
addEventListener("popstate", saveChoice);
addEventListener("beforeunload", saveChoice, true);

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(target)) menu.open = false;
  }
  const opener = target.closest("[data-open]");
  if (opener) document.getElementById(opener.dataset.open).showModal();
  target.closest("[data-close]")?.closest("dialog").close();
  const copier = target.closest("[data-copy]");
  if (copier) {
    const source = copier.parentElement.querySelector("pre");
    getSelection().selectAllChildren(source);
    // Over plain HTTP beyond loopback, browsers offer only the older way.
    if (navigator.clipboard) await navigator.clipboard.writeText(source.textContent);
    else if (!document.execCommand("copy")) return;
    copier.lastChild.textContent = "Copied";
  }
});

document.addEventListener("close", ({ target }) => {
  for (const form of target.querySelectorAll("form:not([data-draft])")) form.reset();
  // Live updates have passed it by while it was open.
  if (base && target.closest("main")) refresh();
}, true);

document.addEventListener("keydown", ({ key }) => {
  const menu = key === "Escape" && document.querySelector(".menu[open]");
  if (!menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});
