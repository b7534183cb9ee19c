// Moves a card to another column: on the page at once, and then on the server.
import { base, refresh } from "../page.js";
import { send } from "../forms/sending.js";

const MOST_REMEMBERED = 20;
const REMEMBERED_SECONDS = 3600;
let holds = 0;
let focusedId;

export const board = () => document.getElementById("task-board");

// Live updates pass the board by until the function that this gives is called.
export function hold() {
  holds++;
  board().dataset.keep = "";
  return () => {
    if (--holds) return;
    board()?.removeAttribute("data-keep");
    refresh();
  };
}

// A column shows only its newest cards. With this cookie, every reading of the board has these too.
function remember(number) {
  const before = document.cookie.match(/\bcompass_moved=([\d.]+)/)?.[1].split(".") ?? [];
  const moved = [...before.filter((each) => Number(each) !== number), number].slice(-MOST_REMEMBERED);
  document.cookie = `compass_moved=${moved.join(".")}; path=${base}/tasks; max-age=${REMEMBERED_SECONDS}; samesite=strict`;
}

function say(text) {
  const news = document.getElementById("task-news");
  if (news) news.textContent = text;
}

export async function move(card, column) {
  if (column.contains(card)) return;
  const number = Number(card.dataset.number);
  const status = column.getAttribute("aria-label");
  const release = hold();
  const focused = document.activeElement;
  const cards = column.querySelector(".task-cards");
  cards.insertBefore(card, [...cards.children].find((each) => each.dataset.number < number) ?? null);
  if (card.contains(focused)) focused.focus({ preventScroll: true });
  column.scrollIntoView({ block: "nearest", inline: "start" });
  card.scrollIntoView({ block: "nearest" });
  remember(number);
  const isSaved = await send(`${base}/tasks/${number}/status`, { status });
  if (isSaved) say(`Task #${number} is moved to ${status}.`);
  release();
}

// A card that an update puts into another column is a new element, and the focus follows it.
document.addEventListener("page:updating", () => (focusedId = document.activeElement.closest(".task-slot [id]")?.id));
document.addEventListener("page:updated", () => {
  const focused = focusedId && document.getElementById(focusedId);
  if (focused && focused !== document.activeElement) focused.focus();
});
