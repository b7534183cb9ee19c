// The assignee picker.
import { parse } from "../page.js";

const NOBODY = "-";
let asking;
let answered = Promise.resolve();

const fieldOf = (picker) => picker.querySelector("[name=assignee]");
const searchOf = (picker) => picker.querySelector("[type=search]");
const choicesOf = (picker) => [...picker.querySelectorAll(".task-choices button:enabled")];

async function readChoices(picker, q, signal) {
  const response = await fetch(`${picker.dataset.choices}&${new URLSearchParams({ q })}`, { signal, redirect: "error" });
  if (!response.ok) throw new Error(response.statusText);
  return [...parse(await response.text()).body.children];
}

async function showChoices(picker) {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const list = picker.querySelector(".task-choices");
  try {
    list.replaceChildren(...(await readChoices(picker, searchOf(picker).value, signal)));
  } catch {
    if (!signal.aborted) list.textContent = "The list cannot be read. Try again shortly.";
  }
}

function choose(picker, choice) {
  const field = fieldOf(picker);
  picker.open = false;
  picker.querySelector("summary").focus();
  if (field.value === choice.value) return;
  field.value = choice.value;
  if (field.matches("[data-submit]")) return field.form.requestSubmit();
  field.dispatchEvent(new Event("input", { bubbles: true }));
  showDraft(choice);
}

// A new task's picker is drawn from its field, which a reset or a kept draft also sets.
async function showDraft(choice) {
  const picker = document.getElementById("picker-draft");
  if (!picker) return;
  const { value } = fieldOf(picker);
  const chosen = picker.querySelector(".task-chosen");
  document.getElementById("task-offer").hidden = !value.includes("/");
  if (value === (chosen.dataset.value ?? NOBODY)) return;
  chosen.dataset.value = value;
  chosen.textContent = value === NOBODY ? "Unassigned" : value;
  choice ??= (await readChoices(picker, value === NOBODY ? "" : value).catch(() => [])).find((each) => each.value === value);
  if (choice && chosen.dataset.value === value) chosen.replaceChildren(...choice.cloneNode(true).children);
}

document.addEventListener("page:shown", () => showDraft());
// The event comes before the fields are reset.
document.addEventListener("reset", () => setTimeout(showDraft));

document.addEventListener("click", (event) => {
  const picker = event.target.closest(".task-picker");
  const choice = event.target.closest(".task-choices button");
  if (choice) return choose(picker, choice);
  if (!picker || picker.open || !event.target.closest("summary")) return;
  // Opened here, so that the first key lands in the search field.
  event.preventDefault();
  picker.open = true;
  picker.querySelector(".task-choices").replaceChildren();
  for (const offer of picker.querySelectorAll("[name=tell]")) offer.checked = true;
  searchOf(picker).value = "";
  searchOf(picker).focus();
  answered = showChoices(picker);
});

document.addEventListener("input", ({ target }) => {
  const picker = target.closest(".task-picker");
  if (picker && target === searchOf(picker)) answered = showChoices(picker);
});

document.addEventListener("keydown", async (event) => {
  const picker = event.target.closest(".task-picker[open]");
  if (!picker) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    const stops = [searchOf(picker), ...choicesOf(picker)];
    stops[Math.max(stops.indexOf(event.target), 0) + step]?.focus();
  } else if (event.key === "Enter" && event.target === searchOf(picker)) {
    event.preventDefault();
    await answered;
    const [first] = choicesOf(picker);
    if (first && event.target.value.trim()) choose(picker, first);
  }
});

// Escape closes the picker, and not the dialog around it as well.
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.closest(".task-picker[open]")) event.preventDefault();
}, { capture: true });
