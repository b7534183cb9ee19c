// Dragging a card. A mouse lifts it by moving, and a finger by resting, since a swipe scrolls.
import { board, hold, move } from "./moves.js";

const REST_MS = 300;
const SLACK_PX = 8;
const EDGE_PX = 36;
const SCROLL_PX = 8;
// From the press on a card until its release. It has a `ghost` once the card is lifted.
let drag;

const targetAt = ({ x, y }) => document.elementFromPoint(x, y)?.closest("[data-column]");

function lift() {
  if (!drag.card.isConnected) return end();
  drag.release = hold();
  drag.ghost = Object.assign(document.createElement("div"), { className: "task-ghost truncate" });
  drag.ghost.textContent = drag.card.querySelector(".task-title").textContent;
  document.body.append(drag.ghost);
  drag.card.classList.add("task-lifted");
  follow();
}

function follow() {
  if (!drag.card.isConnected) return end();
  const { x, y, ghost } = drag;
  Object.assign(ghost.style, { left: `${x}px`, top: `${y}px` });
  const { left, right, top } = board().getBoundingClientRect();
  if (y > top) board().scrollLeft += SCROLL_PX * ((x > right - EDGE_PX) - (x < left + EDGE_PX));
  mark(targetAt(drag));
  drag.frame = requestAnimationFrame(follow);
}

function mark(target) {
  for (const each of document.querySelectorAll("[data-column]")) each.classList.toggle("task-target", each === target);
}

function end(target) {
  if (!drag) return;
  const { card, ghost, release, timer, frame } = drag;
  drag = null;
  clearTimeout(timer);
  if (!ghost) return;
  cancelAnimationFrame(frame);
  ghost.remove();
  mark(null);
  card.classList.remove("task-lifted");
  if (target) move(card, document.getElementById(target.dataset.column));
  release();
}

// Letting go of a lifted card is no click on it.
let wasLifted = false;
document.addEventListener("click", (event) => wasLifted && event.detail && event.preventDefault(), true);

document.addEventListener("pointerdown", ({ target, button, pointerType, clientX: x, clientY: y }) => {
  end();
  wasLifted = false;
  const card = button === 0 && target.closest(".task-card")?.parentElement;
  if (card) drag = { card, x, y, timer: pointerType === "mouse" ? null : setTimeout(lift, REST_MS) };
});

document.addEventListener("pointermove", ({ pointerType, clientX: x, clientY: y }) => {
  if (!drag || (!drag.ghost && Math.hypot(x - drag.x, y - drag.y) < SLACK_PX)) return;
  Object.assign(drag, { x, y });
  if (!drag.ghost) (pointerType === "mouse" ? lift : end)();
  wasLifted ||= Boolean(drag?.ghost);
});

document.addEventListener("pointerup", () => {
  wasLifted ||= Boolean(drag?.ghost);
  end(drag && targetAt(drag));
});
document.addEventListener("pointercancel", () => end());
document.addEventListener("keydown", ({ key }) => key === "Escape" && end());

// On the board alone, since a browser scrolls only once such a listener has answered.
const keepStill = (event) => drag?.ghost && event.preventDefault();
for (const name of ["page:shown", "page:updated"]) {
  document.addEventListener(name, () => board()?.addEventListener("touchmove", keepStill, { passive: false }));
}
document.addEventListener("contextmenu", keepStill);
