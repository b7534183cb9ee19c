// The rail's menus. On a phone the rail is a drawer, which holds the focus while it is open.
import { main, refresh } from "../page.js";

const app = document.getElementById("app");
const rail = document.getElementById("rail");
const toggle = document.getElementById("rail-toggle");
const isOpen = () => app.classList.contains("rail-open");
const isDrawer = () => toggle.checkVisibility();
const stops = () => [...rail.querySelectorAll("a, button, input, summary")].filter((each) => each.tabIndex >= 0 && each.checkVisibility());

function show(open) {
  app.classList.toggle("rail-open", open);
  toggle.ariaExpanded = open;
  rail.role = open ? "dialog" : "complementary";
  rail.ariaModal = open || null;
  for (const id of ["stage", "skips"]) document.getElementById(id).inert = open;
}

export function openDrawer() {
  if (!isDrawer()) return;
  show(true);
  stops()[0].focus();
}

function closeDrawer(focus) {
  if (!isOpen()) return;
  show(false);
  focus.focus();
}

document.addEventListener("click", ({ target }) => {
  if (toggle.contains(target)) openDrawer();
  // The stage is inert, so a tap on it lands on what holds it.
  else if (target === app || target.closest("#rail-close")) closeDrawer(toggle);
});
// In the capture phase, before Escape has closed the menu or the dialog that it was meant for.
document.addEventListener("keydown", (event) => {
  if (!isOpen() || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape" && !rail.querySelector(".menu[open]")) closeDrawer(toggle);
  if (event.key !== "Tab") return;
  const order = event.shiftKey ? stops().reverse() : stops();
  if (event.target !== order.at(-1) && rail.contains(event.target)) return;
  event.preventDefault();
  order[0].focus();
}, true);
document.addEventListener("page:shown", () => {
  for (const menu of rail.querySelectorAll(".menu")) menu.open = false;
  closeDrawer(main());
}, true);
addEventListener("resize", () => isDrawer() || show(false));

// No event here tells of joining or leaving another workspace.
document.getElementById("workspace-menu").addEventListener("toggle", ({ target }) => target.open && refresh());
