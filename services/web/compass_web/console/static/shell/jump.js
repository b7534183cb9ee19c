// The switcher: goes to any agent, channel, page or action by a part of its name.
import { base, go } from "../page.js";
import { destinations } from "./sidebar.js";

const MATCHES_AT_ONCE = 50;
const dialog = document.getElementById("jump");
const input = document.getElementById("jump-input");
const list = document.getElementById("jump-options");
const template = document.getElementById("jump-option").content.firstElementChild;
// A leading sign narrows the list to what it stands for.
const SIGNS = { "@": ["agent", "dm"], "#": ["channel", "tree"] };

let offered = [];
let chosen = 0;

function linked(selector, detail, icon) {
  return [...document.querySelectorAll(selector)].map((link) => ({
    label: link.textContent.trim(),
    href: link.href,
    icon: icon ?? link.querySelector("use").getAttribute("href").split("#")[1],
    detail,
  }));
}

// The whole name, then its beginning, then the beginning of a word, then anywhere.
function rank(label, typed) {
  const at = label.toLowerCase().indexOf(typed);
  if (at <= 0) return at < 0 ? -1 : Number(label.length > typed.length);
  return /[\s/_.-]/.test(label[at - 1]) ? 2 : 3;
}

function find(text) {
  const kinds = SIGNS[text[0]];
  const typed = text.slice(kinds ? 1 : 0).toLowerCase();
  const all = [
    ...linked("#nav a", "Page"),
    ...linked("#jump-actions a", "Action"),
    ...destinations(),
    ...linked(`#workspaces a:not([href="${base}/"])`, "Workspace", "grid"),
  ];
  const ranks = [[], [], [], []];
  for (const each of all) if (!kinds || kinds.includes(each.kind)) ranks[rank(each.label, typed)]?.push(each);
  return ranks.flat();
}

// People with whom there is no DM yet, and the words of messages, are known only to the server.
function searches(text) {
  const query = new URLSearchParams({ q: text });
  const search = { label: `Search messages for “${text}”`, href: `${base}/search?${query}`, icon: "search" };
  const write = { label: `Find “${text}” to message`, href: `${base}/dms/new?${query}`, icon: "message" };
  return text ? [search, write] : [];
}

function draw(keep) {
  const text = input.value.trim();
  const found = find(text);
  offered = [...found.slice(0, MATCHES_AT_ONCE), ...searches(text)];
  list.replaceChildren(...offered.map(drawOption));
  const cut = found.length - MATCHES_AT_ONCE;
  document.getElementById("jump-note").textContent = cut > 0 ? `${cut.toLocaleString()} more. Type to narrow them.` : "";
  choose(Math.max(offered.findIndex(({ href }) => href === keep), 0));
}

function drawOption({ label, icon, detail = "" }, index) {
  const option = template.cloneNode(true);
  option.id = `jump-${index}`;
  option.querySelector("use").setAttribute("href", `/static/icons.svg#${icon}`);
  option.children[1].textContent = label;
  option.children[2].textContent = detail;
  option.onclick = () => leaveFor(index);
  return option;
}

function choose(index) {
  chosen = index;
  for (const each of list.children) each.ariaSelected = each === list.children[chosen];
  input.setAttribute("aria-activedescendant", `jump-${chosen}`);
  list.children[chosen].scrollIntoView({ block: "nearest" });
}

function leaveFor(index) {
  dialog.close();
  // A row of the sidebar would keep the focus, which belongs on the new page.
  if (document.activeElement.closest("#tree")) document.activeElement.blur();
  go(offered[index].href);
}

function open() {
  input.value = "";
  dialog.showModal();
  draw();
}

input.addEventListener("input", () => draw());
input.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || !(step || event.key === "Enter")) return;
  event.preventDefault();
  if (step) choose((chosen + step + offered.length) % offered.length);
  else leaveFor(chosen);
});
// Only the backdrop is the dialog itself.
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
document.addEventListener("click", ({ target }) => target.closest("[data-jump]") && open());
document.addEventListener("live:update", ({ detail }) => {
  if (dialog.open && detail.rows) draw(chosen ? offered[chosen].href : null);
});
document.addEventListener("keydown", (event) => {
  if (event.key?.toLowerCase() !== "k" || !(event.ctrlKey || event.metaKey) || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (dialog.open) dialog.close();
  // Leaving would lose what another dialog holds, such as a key that is shown once.
  else if (!document.querySelector("dialog[open]")) open();
});
