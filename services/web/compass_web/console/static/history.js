// Keeps the reader's place in a conversation while it changes around them.
import { refresh } from "./page.js";

const log = () => document.getElementById("history");
const messages = () => [...log().querySelectorAll(".message")];
const isAtEnd = () => log().scrollHeight - log().scrollTop - log().clientHeight < 40;
let wantsEarlier = false;
let wasAtEnd = true;
let place;
// A phone's keyboard, a growing draft or a panel must not push the latest message out of sight.
const resizing = new ResizeObserver(() => log() && wasAtEnd && toEnd());

export function toEnd() {
  log().scrollTop = log().scrollHeight;
}

document.addEventListener("page:shown", () => {
  wantsEarlier = false;
  resizing.disconnect();
  if (!log()) return;
  toEnd();
  log().querySelector(".marked")?.scrollIntoView({ block: "center" });
  wasAtEnd = isAtEnd();
  resizing.observe(log());
});

document.addEventListener("page:reading", ({ detail: url }) => {
  // At the end the oldest messages may drop off. Further up they must stay.
  if (!log() || !messages().length || (isAtEnd() && !wantsEarlier)) return;
  url.searchParams.set("from", messages()[0].dataset.id);
  if (wantsEarlier) url.searchParams.set("earlier", "1");
});

document.addEventListener("page:updating", ({ detail: url }) => {
  place = null;
  if (url.searchParams.has("earlier")) wantsEarlier = false;
  if (!log() || isAtEnd()) return;
  const top = log().getBoundingClientRect().top;
  const anchor = messages().find((each) => each.getBoundingClientRect().bottom > top);
  place = { anchor, top: anchor?.getBoundingClientRect().top, last: messages().at(-1) };
});

document.addEventListener("page:updated", () => {
  if (!log()) return;
  if (!place) return toEnd();
  if (place.anchor?.isConnected) log().scrollTop += place.anchor.getBoundingClientRect().top - place.top;
  if (messages().at(-1) !== place.last) document.getElementById("unseen")?.removeAttribute("hidden");
});

document.addEventListener("scroll", ({ target }) => {
  if (target !== log()) return;
  wasAtEnd = isAtEnd();
  if (wasAtEnd) document.getElementById("unseen")?.setAttribute("hidden", "");
}, true);

// While capturing, so that it comes before the link is followed.
document.addEventListener("click", (event) => {
  if (event.target.closest("#unseen")) toEnd();
  if (!event.target.closest("#earlier[data-grow]")) return;
  event.preventDefault();
  wantsEarlier = true;
  refresh();
}, true);

document.addEventListener("keydown", (event) => {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (step && event.target.matches("#history, #history .message")) {
    event.preventDefault();
    const all = messages();
    (event.target === log() ? all.at(-1) : all[all.indexOf(event.target) + step])?.focus();
  }
  if (event.key === "Escape" && !event.defaultPrevented && event.target.closest("main")) {
    document.querySelector(".panel:not(.standing) #close-panel")?.click();
  }
});
