// Swaps pages in place, so that the sidebar and the stream outlive a click.
// The document gets `page:shown`, `page:returning`, `page:reading`, `page:updating` and `page:updated` events.
import { morph } from "./morph.js";
import { localise } from "./times.js";

export const base = document.getElementById("app")?.dataset.base;
export const main = () => document.querySelector("main");
export const announce = (name, detail) => document.dispatchEvent(new CustomEvent(name, { detail }));

const REST_MS = 100;
const RETRY_MS = 2000;
// Counts navigations, so that the answer for a page that was left is dropped.
let visit = 0;
let shownAt = location.pathname + location.search;
let wanted = false;
let refreshing = null;
let timer;
// For each address that was left: the scroll of its parts and its focus, for Back and Forward.
const places = new Map();

export function parse(html) {
  const parsed = new DOMParser().parseFromString(html, "text/html");
  localise(parsed);
  return parsed;
}

async function read(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(20_000) });
  if (response.status >= 500) throw new Error(response.statusText);
  return response.text();
}

export async function go(url, { push = true } = {}) {
  url = new URL(url, location.href);
  if (!base || !url.pathname.startsWith(`${base}/`)) return location.assign(url);
  const mine = ++visit;
  const textAtStart = document.activeElement.value;
  const asked = new URL(url);
  if (!push) announce("page:returning", asked);
  const html = await read(asked).catch(() => null);
  if (mine !== visit) return;
  if (html === null) {
    // Back and Forward have changed the address already, and it must name the page that stays.
    if (!push) history.pushState(null, "", shownAt);
    return toast("Compass cannot be reached. Try again shortly.", true);
  }
  const fresh = parse(html);
  if (!fresh.getElementById("app")) return location.assign(url);
  if (push && url.href !== location.href) history.pushState(null, "", url);
  places.set(shownAt, place());
  shownAt = url.pathname + url.search;
  visit++;
  const focused = document.activeElement;
  const focusedId = main().contains(focused) && focused.id;
  document.title = fresh.title;
  morphShell(fresh);
  main().replaceWith(fresh.querySelector("main"));
  if (!document.activeElement.closest("#tree")) {
    (document.getElementById(focusedId) ?? main().querySelector("[autofocus]") ?? main()).focus();
  }
  if (focused.type === "search" && focusedId === document.activeElement.id) goOnTyping(focused, textAtStart);
  if (!push && places.has(shownAt)) returnTo(places.get(shownAt));
  shown();
  // Changes since the server read this page were matched against the one before it.
  if (main().dataset.live.trim()) refresh();
}

// In a search box, while its results were loading.
function goOnTyping(old, textAtStart) {
  const box = document.activeElement;
  if (old.value !== textAtStart) box.value = old.value;
  box.setSelectionRange(old.selectionStart, old.selectionEnd);
}

// Outside `main`, only the navigation and what has `data-fresh` and an id follow the server.
function morphShell(fresh) {
  for (const part of document.querySelectorAll("#nav, [data-fresh]")) morph(part, fresh.getElementById(part.id) ?? part);
}

function place() {
  const selectorOf = (part) => (part.id ? `#${CSS.escape(part.id)}` : [part.localName, ...part.classList].join("."));
  const scrolled = [...main().querySelectorAll("*")].filter((part) => part.scrollTop || part.scrollLeft);
  return {
    scrolls: scrolled.map((part) => [selectorOf(part), part.scrollLeft, part.scrollTop]),
    focusedId: document.activeElement.closest("main [id]")?.getAttribute("id"),
  };
}

function returnTo({ scrolls, focusedId }) {
  document.getElementById(focusedId)?.focus({ preventScroll: true });
  for (const [selector, left, top] of scrolls) main().querySelector(selector)?.scrollTo(left, top);
}

// Changes the query of this page, and keeps its scroll and whatever was typed.
function adjust(url) {
  history.pushState(null, "", url);
  shownAt = location.pathname + location.search;
  visit++;
  refresh();
}

export function shown() {
  schedule();
  announce("page:shown");
}

// Reads the page again. However many ask meanwhile, one more reading follows this one.
export function refresh() {
  wanted = true;
  refreshing ??= (async () => {
    while (wanted) {
      wanted = false;
      await readAgain().then(schedule, () => schedule(RETRY_MS));
      await new Promise((resolve) => setTimeout(resolve, REST_MS));
    }
    refreshing = null;
  })();
  return refreshing;
}

async function readAgain() {
  const mine = visit;
  const url = new URL(shownAt, location.href);
  announce("page:reading", url);
  const fresh = parse(await read(url));
  if (mine !== visit) return;
  if (!fresh.getElementById("app")) return location.reload();
  announce("page:updating", url);
  document.title = fresh.title;
  const focused = document.activeElement;
  const around = focused.parentElement.closest("main [tabindex]");
  morphShell(fresh);
  morph(main(), fresh.querySelector("main"));
  // A control that has done its work may be gone, and the keyboard must not lose its place.
  if (!focused.isConnected) (around?.isConnected ? around : main()).focus({ preventScroll: true });
  announce("page:updated");
}

function schedule(delay = main().dataset.every * 1000) {
  clearTimeout(timer);
  if (delay) timer = setTimeout(() => document.hidden || refresh(), delay);
}

export function toast(text, failed = false) {
  const element = document.createElement("div");
  element.className = failed ? "toast failed" : "toast";
  element.textContent = text;
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), failed ? 8000 : 3000);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || link.target || link.hasAttribute("download") || event.defaultPrevented) return;
  if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  if (link.getAttribute("href").startsWith("#")) return;
  event.preventDefault();
  (link.hasAttribute("data-in-place") ? adjust : go)(link.href);
});

addEventListener("popstate", () => {
  if (location.pathname + location.search !== shownAt) go(location.href, { push: false });
});
