// Keeps the reader's place in a conversation while it changes around them.
import { refresh } from "../page.js";

const UNSETTLED_MS = 2000;
const log = () => document.getElementById("history");
const messages = () => [...log().querySelectorAll(".message")];
const hasLater = () => Boolean(document.getElementById("later"));
const isAtEnd = () => !hasLater() && log().scrollHeight - log().scrollTop - log().clientHeight < 40;
const toEnd = () => (log().scrollTop = log().scrollHeight);
// "earlier" or "later", until a reading has brought that page.
let growth = "";
let wasAtEnd = true;
let place;
let timer;
// A phone's keyboard, a growing draft or a panel must not push the latest message out of sight.
const resizing = new ResizeObserver(() => log() && wasAtEnd && toEnd());

export function toLatest() {
  toEnd();
  document.getElementById("latest")?.click();
}

// No event tells that a request has run out, or that a job was taken.
function watchUnsettled() {
  clearTimeout(timer);
  if (log()?.querySelector("[data-unsettled]")) timer = setTimeout(() => document.hidden || refresh(), UNSETTLED_MS);
}

document.addEventListener("page:shown", () => {
  growth = "";
  resizing.disconnect();
  watchUnsettled();
  if (!log()) return;
  toEnd();
  const marked = log().querySelector(".linked") ?? log().querySelector(".marked");
  marked?.scrollIntoView({ block: marked.offsetHeight > log().clientHeight ? "start" : "center" });
  if (marked?.matches(".linked")) marked.focus({ preventScroll: true });
  wasAtEnd = isAtEnd();
  resizing.observe(log());
});

document.addEventListener("page:reading", ({ detail: { searchParams: query } }) => {
  if (!log() || !messages().length) return;
  // At the end the oldest messages may drop off. Further up they must stay.
  if (isAtEnd() && !growth) return query.set("latest", "1");
  query.set("from", messages()[0].dataset.id);
  if (hasLater()) query.set("shown", messages().length);
  if (growth) query.set("grow", growth);
});

document.addEventListener("page:updating", ({ detail: url }) => {
  place = null;
  const hasGrown = url.searchParams.has("grow");
  if (hasGrown) growth = "";
  if (!log() || (isAtEnd() && !hasGrown)) return;
  const top = log().getBoundingClientRect().top;
  const anchor = messages().find((each) => each.getBoundingClientRect().bottom > top);
  place = { anchor, top: anchor?.getBoundingClientRect().top, last: messages().at(-1), hasGrown };
});

document.addEventListener("page:updated", () => {
  watchUnsettled();
  if (!log()) return;
  if (!place) return toEnd();
  if (place.anchor?.isConnected) log().scrollTop += place.anchor.getBoundingClientRect().top - place.top;
  if (!place.hasGrown && messages().at(-1) !== place.last) document.getElementById("unseen")?.removeAttribute("hidden");
});

document.addEventListener("scroll", ({ target }) => {
  if (target !== log()) return;
  wasAtEnd = isAtEnd();
  if (wasAtEnd) document.getElementById("unseen")?.setAttribute("hidden", "");
}, true);

// While capturing, so that it comes before the link is followed.
document.addEventListener("click", (event) => {
  if (event.target.closest("#unseen")) toEnd();
  const turn = event.target.closest(".page-turn");
  if (!turn) return;
  event.preventDefault();
  growth = turn.id;
  // The button is about to move a page away, and reading goes on from here.
  messages().at(growth === "later" ? -1 : 0).focus({ preventScroll: true });
  refresh();
}, true);

// Tab goes through the message that has the focus and the newest open ask, and passes the others by.
function passMessagesBy() {
  const kept = [document.activeElement, [...log().querySelectorAll(".ask.open")].at(-1)].map((each) => each?.closest(".message"));
  const stops = messages().filter((each) => !kept.includes(each)).flatMap((each) => [...each.querySelectorAll("a, button, input, [tabindex]")]);
  const passed = stops.filter((each) => each.tabIndex === 0);
  for (const each of passed) each.tabIndex = -1;
  setTimeout(() => passed.forEach((each) => (each.tabIndex = 0)));
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Tab" && log()) passMessagesBy();
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (step && event.target.matches("#history, #history > *")) {
    event.preventDefault();
    const all = [...log().children].filter((each) => each.matches(".message, .page-turn"));
    (event.target === log() ? messages().at(-1) : all[all.indexOf(event.target) + step])?.focus();
  }
  if (event.key === "Escape" && !event.defaultPrevented && event.target.closest("main")) {
    document.querySelector(".panel:not(.standing) #close-panel")?.click();
  }
});
