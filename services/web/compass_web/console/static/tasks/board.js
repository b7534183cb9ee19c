// The board without dragging: arrow keys among the cards, the Move dialog, and skipping to a column.
import { move } from "./moves.js";

const STEPS = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -1, ArrowRight: 1 };
// An id, since a live update may replace the card while the dialog is open.
let movingId;

const cardsOf = (parent) => [...parent.querySelectorAll(".task-slot")];

function offerColumns(card) {
  const dialog = document.getElementById("move-task");
  movingId = card.id;
  dialog.querySelector("h2").textContent = `Move task #${card.dataset.number} to`;
  dialog.showModal();
  dialog.querySelector(`[value="${card.closest(".task-column").id}"]`).focus();
}

function neighbour(card, key) {
  const column = card.closest(".task-column");
  const at = cardsOf(column).indexOf(card);
  if (key === "ArrowUp" || key === "ArrowDown") return cardsOf(column)[at + STEPS[key]];
  const filled = [...document.querySelectorAll(".task-column:has(.task-slot)")];
  const beside = cardsOf(filled[filled.indexOf(column) + STEPS[key]] ?? column);
  return beside[at] ?? beside.at(-1);
}

document.addEventListener("click", ({ target }) => {
  const jump = target.closest(".task-jumps button");
  if (jump) document.getElementById(jump.dataset.column).scrollIntoView({ block: "nearest", inline: "start" });
  if (target.closest(".task-mover")) offerColumns(target.closest(".task-slot"));
  const choice = target.closest("#move-task [value]");
  if (!choice) return;
  choice.closest("dialog").close();
  const card = document.getElementById(movingId);
  card?.querySelector(".task-card").focus();
  if (card) move(card, document.getElementById(choice.value));
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const card = target.closest(".task-slot");
  if (card && key.toLowerCase() === "m") offerColumns(card);
  else if (card && key in STEPS) neighbour(card, key)?.querySelector(".task-card").focus();
  else if (key in STEPS && target.matches("#move-task [value]")) target[STEPS[key] > 0 ? "nextElementSibling" : "previousElementSibling"]?.focus();
  else return;
  event.preventDefault();
});
