// Draws the rows that the server derives. Only open ones are in the page, so a big fleet is light.
import { arrange } from "../morph.js";
import { base } from "../page.js";

const SIBLINGS_AT_ONCE = 100;
const MATCHES_AT_ONCE = 200;
// An agent with more rows than this under it starts closed.
const SMALL = 20;
const DEEPEST_INDENT = 8;
const ICONS = { agent: "agent", home: "home", tree: "tree", dm: "message", space: "grid", add: "plus" };
// These bands are shown even when they are empty, for the sake of their "+".
const ADDERS = {
  agents: { label: "New agent", path: "/agents/new" },
  root: { label: "New channel", path: "/channels/new" },
  direct: { label: "New direct message", path: "/dms/new" },
};

const tree = document.getElementById("tree");
const filter = document.getElementById("tree-filter");
const note = document.getElementById("tree-note");
const template = document.getElementById("tree-row").content.firstElementChild;
const storageKey = `open:${base}`;

const opened = JSON.parse(localStorage.getItem(storageKey)) ?? {};
const presence = new Map();
const hindered = new Map();
const unread = new Set();
const limits = new Map();
let rows = new Map();
let children = new Map();
let elements = new Map();
let revealed = new Set();

const currentId = () => /^\/(?:agent|channels)\/([^/]+)$/.exec(location.pathname.slice(base.length))?.[1];
const under = (id) => children.get(id) ?? [];
const hrefOf = (id) => `${base}/${rows.get(id).kind === "agent" ? "agent" : "channels"}/${id}`;

// Every agent and channel, drawn or not. An agent's page holds its home channel.
export function* destinations() {
  for (const [id, { kind, label, membership, parent }] of rows) {
    if (kind !== "agent" && (!membership || kind === "home")) continue;
    const place = rows.get(parent);
    const detail = { agent: "Agent", dm: "Direct message" }[kind] ?? (place.kind === "band" ? "Channel" : `Channel of ${place.label}`);
    yield { kind, label, detail, href: hrefOf(id), icon: ICONS[kind] ?? "hash" };
  }
}

function lineage(ids) {
  const found = new Set();
  for (let id of ids) for (; rows.has(id) && !found.has(id); id = rows.get(id).parent) found.add(id);
  return found;
}

function isOpen(id) {
  const below = under(id);
  if (revealed.has(id)) return true;
  if (rows.get(id).kind !== "agent") return opened[id] ?? id !== "browse";
  const isPlain = below.every((each) => rows.get(each).kind === "home");
  return opened[id] ?? (!isPlain && below.length <= SMALL && under(rows.get(id).parent).length <= SMALL);
}

function setOpen(id, open) {
  revealed.delete(id);
  opened[id] = open;
  localStorage.setItem(storageKey, JSON.stringify(opened));
  draw();
}

function draw() {
  if (!rows.size) return;
  const typed = filter.value.trim().toLowerCase().replace(/^[@#]/, "");
  const fits = ({ kind, label }) => kind !== "band" && kind !== "home" && label.toLowerCase().includes(typed);
  const matches = typed ? [...rows.keys()].filter((id) => fits(rows.get(id))) : [];
  const matching = lineage(matches.slice(0, MATCHES_AT_ONCE));
  const current = lineage([currentId()]);
  const holdsUnread = lineage(unread);
  const drawn = new Map();

  const drawUnder = (parent, depth) => {
    const siblings = under(parent).filter((id) => (typed ? matching.has(id) : parent || under(id).length || ADDERS[id]));
    const limit = typed ? Infinity : (limits.get(parent) ?? SIBLINGS_AT_ONCE);
    for (const id of siblings.filter((each, index) => index < limit || current.has(each))) {
      const open = typed ? under(id).some((each) => matching.has(each)) : isOpen(id);
      const element = drawRow(id, rows.get(id), depth, open);
      element.classList.toggle("unread", open ? unread.has(id) : holdsUnread.has(id));
      element.classList.toggle("match", matches[0] === id);
      drawn.set(id, element);
      if (ADDERS[id] && !typed) drawn.set(`add:${id}`, drawRow(`add:${id}`, { kind: "add", parent: id, ...ADDERS[id] }, 1));
      if (open) drawUnder(id, depth + 1);
    }
    if (siblings.length > limit) {
      const label = `${(siblings.length - limit).toLocaleString()} more…`;
      drawn.set(`more:${parent}`, drawRow(`more:${parent}`, { kind: "more", label, parent }, depth));
    }
  };
  drawUnder("", 0);

  elements = drawn;
  arrange(tree, [...drawn.values()]);
  const stop = tree.contains(document.activeElement) ? document.activeElement : drawn.get(currentId());
  for (const each of drawn.values()) each.tabIndex = each === (stop ?? tree.firstChild) ? 0 : -1;
  if (matches.length > MATCHES_AT_ONCE) note.textContent = `${matches.length.toLocaleString()} match. Type more to narrow them.`;
  else note.textContent = drawn.size ? "" : "Nothing has that name.";
}

function drawRow(id, row, depth, open) {
  const element = elements.get(id) ?? template.cloneNode(true);
  const [, mark, label, detail] = element.children;
  const icon = `/static/icons.svg#${ICONS[row.kind] ?? "hash"}`;
  if (mark.querySelector("use").getAttribute("href") !== icon) mark.querySelector("use").setAttribute("href", icon);
  Object.assign(element.dataset, { id, kind: row.kind, parent: row.parent, membership: row.membership ?? "" });
  element.style.setProperty("--depth", Math.min(Math.max(depth - 1, 0), DEEPEST_INDENT));
  element.ariaLevel = depth + 1;
  element.ariaExpanded = under(id).length ? open : null;
  element.ariaCurrent = id === currentId() ? "page" : null;
  label.textContent = row.label;
  if (row.kind === "agent") {
    element.href = hrefOf(id);
    drawPresence(element, row);
  } else if (row.kind === "add") {
    element.href = base + row.path;
    element.title = element.ariaLabel = row.label;
  } else if (row.membership) {
    element.href = hrefOf(id);
    element.title = `${row.label} (${row.membership === "none" ? "not joined" : row.membership})`;
    detail.textContent = row.kind === "home" ? "home" : "";
  } else {
    detail.textContent = open || !under(id).length ? "" : under(id).length.toLocaleString();
  }
  return element;
}

function drawPresence(element, row) {
  const [reported, activity] = presence.get(element.dataset.id) ?? ["offline", ""];
  const [state, tone] = hindered.get(element.dataset.id) ?? [reported, ""];
  Object.assign(element.dataset, { presence: state, tone });
  element.title = element.ariaLabel = [row.label, state, activity].filter(Boolean).join(" · ");
  element.lastChild.textContent = state === "idle" || state === "offline" ? "" : state;
}

function revealCurrent() {
  unread.delete(currentId());
  for (const id of under(currentId())) if (rows.get(id).kind === "home") unread.delete(id);
  revealed = lineage([rows.get(currentId())?.parent]);
  draw();
  elements.get(currentId())?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("live:update", ({ detail: update }) => {
  const wasEmpty = !rows.size;
  for (const [id, row] of Object.entries(update.rows ?? {})) rows.set(id, row);
  if (update.order) rows = new Map(update.order.map((id) => [id, rows.get(id)]));
  if (update.rows) children = Map.groupBy(rows.keys(), (id) => rows.get(id).parent);
  // A new stream knows nothing of what the last one said.
  if (update.isFirst) hindered.clear();
  for (const [id, status] of Object.entries(update.hindered)) hindered.set(id, status);
  for (const [id, state] of Object.entries(update.presence)) presence.set(id, state);
  for (const id of Object.keys({ ...update.presence, ...update.hindered })) {
    if (elements.has(id) && rows.has(id)) drawPresence(elements.get(id), rows.get(id));
  }
  const before = unread.size;
  const inView = document.querySelector("main").dataset.live;
  for (const id of update.posted) if (!inView.includes(id)) unread.add(id);
  if (wasEmpty) revealCurrent();
  else if (update.rows || unread.size !== before) draw();
});
document.addEventListener("page:shown", revealCurrent);

tree.addEventListener("click", (event) => {
  const element = event.target.closest(".tree-row");
  if (!element) return;
  const { id, kind, parent } = element.dataset;
  if (kind === "more") {
    const previous = element.previousSibling;
    limits.set(parent, (limits.get(parent) ?? SIBLINGS_AT_ONCE) + SIBLINGS_AT_ONCE);
    draw();
    previous.nextSibling.focus();
  } else if (element.ariaExpanded && (!element.href || event.target.closest(".tree-caret"))) {
    event.preventDefault();
    setOpen(id, element.ariaExpanded !== "true");
  }
});

tree.addEventListener("keydown", (event) => {
  const element = event.target;
  const { id, parent } = element.dataset;
  const act = {
    ArrowDown: () => element.nextSibling?.focus(),
    ArrowUp: () => (element.previousSibling ?? filter).focus(),
    ArrowRight: () => (element.ariaExpanded === "false" ? setOpen(id, true) : element.nextSibling?.focus()),
    ArrowLeft: () => (element.ariaExpanded === "true" ? setOpen(id, false) : elements.get(parent)?.focus()),
    Home: () => tree.firstChild.focus(),
    End: () => tree.lastChild.focus(),
    Enter: () => element.click(),
  }[event.key];
  if (!act || event.altKey || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  act();
});
tree.addEventListener("focusin", ({ target }) => {
  for (const each of elements.values()) each.tabIndex = each === target ? 0 : -1;
});

filter.addEventListener("input", draw);
filter.addEventListener("keydown", (event) => {
  const first = tree.querySelector(".match");
  if (event.key === "ArrowDown") (first ?? tree.firstChild)?.focus();
  else if (event.key === "Enter" && first) {
    first.click();
    filter.value = "";
  } else return;
  event.preventDefault();
});
