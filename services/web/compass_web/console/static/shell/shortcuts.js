// The skip links, and the single keys that move the focus.
import { openDrawer } from "./rail.js";

const KEYS = {
  c: () => document.getElementById("draft")?.focus(),
  "/": () => {
    openDrawer();
    const filter = document.getElementById("tree-filter");
    filter.focus();
    filter.select();
  },
};

document.addEventListener("keydown", (event) => {
  const act = KEYS[event.key?.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (event.target.closest("input:not([type=checkbox], [type=radio]), textarea, select, dialog")) return;
  event.preventDefault();
  act();
});

// Following the link would add an entry to the history.
document.getElementById("skips").addEventListener("click", (event) => {
  event.preventDefault();
  document.querySelector(event.target.closest("a").hash).focus();
});
