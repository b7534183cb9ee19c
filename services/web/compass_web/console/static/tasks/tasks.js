// The pages about tasks, and the way back from one task to the view that it was opened from.
import "./board.js";
import "./dragging.js";
import "./picker.js";
import { base, go } from "../page.js";

const LAST_VIEW = `tasks-view:${base}`;

document.addEventListener("page:shown", () => {
  const search = document.getElementById("task-search");
  if (search) sessionStorage.setItem(LAST_VIEW, location.pathname + location.search);
  const back = document.getElementById("all-tasks");
  if (back) back.href = sessionStorage.getItem(LAST_VIEW) ?? back.href;
});

// Followed as Back is, so that the view has its scroll and focus again.
document.addEventListener("click", (event) => {
  const back = event.target.closest("#all-tasks");
  if (!back || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (back.href !== location.href) history.pushState(null, "", back.href);
  go(back.href, { push: false });
}, true);
