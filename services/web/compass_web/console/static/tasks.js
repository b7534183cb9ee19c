// The assignee picker, and dragging a card to another column.
import { parse } from "./page.js";

let asking;
let answered = Promise.resolve();

const searchOf = (picker) => picker.querySelector("[type=search]");
const choicesOf = (picker) => [...picker.querySelectorAll(".task-choices button:enabled")];

async function showChoices(picker) {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const list = picker.querySelector(".task-choices");
  const query = new URLSearchParams({ q: searchOf(picker).value });
  try {
    const response = await fetch(`${picker.dataset.choices}&${query}`, { signal, redirect: "error" });
    if (!response.ok) throw new Error(response.statusText);
    list.replaceChildren(...parse(await response.text()).body.children);
  } catch {
    if (!signal.aborted) list.textContent = "The list cannot be read. Try again shortly.";
  }
}

function choose(picker, choice) {
  const field = picker.querySelector("[name=assignee]");
  field.value = choice.value;
  picker.open = false;
  picker.querySelector("summary").focus();
  if (field.matches("[data-submit]")) field.form.requestSubmit();
  else picker.querySelector(".task-chosen").replaceChildren(...choice.children);
}

document.addEventListener("click", (event) => {
  const picker = event.target.closest(".task-picker");
  const choice = event.target.closest(".task-choices button");
  if (choice) return choose(picker, choice);
  if (!picker || picker.open || !event.target.closest("summary")) return;
  // Opened here, so that the first key lands in the search field.
  event.preventDefault();
  picker.open = true;
  picker.querySelector(".task-choices").replaceChildren();
  searchOf(picker).value = "";
  searchOf(picker).focus();
  answered = showChoices(picker);
});

document.addEventListener("input", ({ target }) => {
  const picker = target.closest(".task-picker");
  if (picker) answered = showChoices(picker);
});

document.addEventListener("keydown", async (event) => {
  const picker = event.target.closest(".task-picker[open]");
  if (!picker) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    const stops = [searchOf(picker), ...choicesOf(picker)];
    stops[stops.indexOf(event.target) + step]?.focus();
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

let dragged;
document.addEventListener("dragstart", ({ target }) => (dragged = target.closest?.(".task-card")));
document.addEventListener("dragend", () => (dragged = null));
document.addEventListener("dragover", (event) => {
  if (dragged && event.target.closest(".task-column")) event.preventDefault();
});
document.addEventListener("drop", (event) => {
  const column = dragged && event.target.closest(".task-column");
  if (!column) return;
  event.preventDefault();
  const form = document.getElementById("task-move");
  form.setAttribute("action", `${dragged.pathname}/status`);
  form.elements.status.value = column.ariaLabel;
  form.requestSubmit();
});
