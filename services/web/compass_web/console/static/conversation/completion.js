// Completes @mentions in the message box.

const MOST_CHOICES = 8;
const box = () => document.getElementById("draft");
const list = () => document.getElementById("mentions");
// Read anew for each mention, since members come and go.
let mentionable = null;

const typedMention = () => /(?<![\w/\\@])[@\uff20]([\w./-]*)$/.exec(box().value.slice(0, box().selectionStart).slice(-200));

async function suggest() {
  if (!typedMention()) return dismiss();
  mentionable ??= fetch(box().form.dataset.mentionable).then((response) => response.json()).catch(() => []);
  const members = await mentionable;
  const typed = box() && typedMention()?.[1].toLowerCase();
  if (typeof typed !== "string") return;
  const choices = members.filter(([name]) => name.includes(typed));
  choices.sort(([a], [b]) => b.startsWith(typed) - a.startsWith(typed));
  list().replaceChildren(...choices.slice(0, MOST_CHOICES).map(([name, hint], index) => {
    const option = Object.assign(document.createElement("li"), { id: `mention-${index}`, role: "option" });
    option.dataset.name = name;
    option.append(`@${name}`, Object.assign(document.createElement("small"), { textContent: hint }));
    return option;
  }));
  list().hidden = !choices.length;
  select(list().firstChild);
}

function select(option) {
  for (const each of list().children) each.ariaSelected = each === option;
  box().setAttribute("aria-activedescendant", option?.id ?? "");
}

function dismiss() {
  mentionable = null;
  list().hidden = true;
  select(null);
}

function complete(option) {
  const [end, typed] = [box().selectionStart, typedMention()];
  if (typed) box().setRangeText(`@${option.dataset.name} `, end - typed[0].length, end, "end");
  box().dispatchEvent(new Event("input", { bubbles: true }));
  dismiss();
}

document.addEventListener("page:shown", () => (mentionable = null));
document.addEventListener("input", ({ target }) => target === box() && suggest());
document.addEventListener("submit", ({ target }) => target === box()?.form && dismiss());

document.addEventListener("keydown", (event) => {
  if (event.target !== box() || event.isComposing || list().hidden) return;
  const chosen = list().querySelector('[aria-selected="true"]');
  const action = {
    ArrowDown: () => select(chosen.nextSibling ?? list().firstChild),
    ArrowUp: () => select(chosen.previousSibling ?? list().lastChild),
    Enter: () => complete(chosen),
    Tab: () => complete(chosen),
    Escape: dismiss,
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}, true);

document.addEventListener("mousedown", (event) => {
  const option = event.target.closest("#mentions li");
  if (!option) return;
  event.preventDefault();
  complete(option);
});
document.addEventListener("focusout", ({ target }) => target === box() && dismiss());
