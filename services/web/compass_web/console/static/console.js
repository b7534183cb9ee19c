import "./agents.js";
import "./channels.js";
import "./composer.js";
import "./forms.js";
import "./history.js";
import "./live.js";
import "./sidebar.js";
import "./tasks.js";
import { shown } from "./page.js";
import { localise } from "./times.js";

const toggle = document.getElementById("rail-toggle");

function showRail(open) {
  document.getElementById("app").classList.toggle("rail-open", open);
  toggle.ariaExpanded = open;
}

document.addEventListener("click", ({ target }) => {
  if (!target.closest("#rail") && target.isConnected) showRail(toggle.contains(target));
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && showRail(false));
document.addEventListener("rail:wanted", () => showRail(true));
document.addEventListener("page:shown", () => showRail(false));

localise(document);
setInterval(() => localise(document), 30_000);
shown();
