// Makes an element match a fresh copy from the server, keeping focus, scroll and what was typed.
// Children are paired by id, name or draft, or else in order. Whatever has `data-keep` is left alone,
// and what a script has put first in its parent stays there if it has `data-added`.
import { isChanged, isField, showStart } from "./forms/fields.js";

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  // A changed field keeps its starting value too, by which a conflict is found.
  if (old.matches("dialog[open]") || (isField(old) && isChanged(old))) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-busy") continue;
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
  // Once touched, a field no longer follows its attributes.
  if (isField(old)) showStart(old);
}

function morphChildren(old, fresh) {
  // Not `.id`, which in a form may be a field of that name.
  const named = (node) => ["id", "name", "data-draft"].map((each) => node.getAttribute?.(each)).find(Boolean);
  const kind = (node) => `${node.nodeName}#${named(node) ?? ""}`;
  const added = [...old.children].filter((child) => child.hasAttribute("data-added"));
  const spare = Map.groupBy([...old.childNodes].filter((node) => !added.includes(node)), kind);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kind(node))?.shift(), node]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  const children = pairs.map(([kept, node]) => {
    if (kept) morph(kept, node);
    return kept ?? node;
  });
  arrange(old, [...added, ...children]);
}

// Moving an element loses its focus and scroll, so text makes way for elements, never the reverse.
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of children) {
    while (node.nodeType === Node.ELEMENT_NODE && next && next.nodeType !== Node.ELEMENT_NODE) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
