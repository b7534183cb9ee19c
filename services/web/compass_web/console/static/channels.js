// Suggests names as they are typed, and the browser's time zone for a schedule.

const MOST_SUGGESTED = 50;
// By field. Each is read as its field gains focus.
const known = new WeakMap();

const offer = (list, values) => list.replaceChildren(...values.map((value) => new Option("", value)));

function suggest(field) {
  // A choice replaces the whole value, so in a list of names it repeats the earlier ones.
  const last = field.matches("[data-several]") ? field.value.match(/[^,\s]*$/)[0] : field.value;
  const before = field.value.slice(0, field.value.length - last.length);
  const named = new Set(before.split(/[,\s@]+/));
  const typed = last.toLowerCase().replace(/^[@#]/, "");
  const sign = last.startsWith("@") ? "@" : "";
  const fitting = (known.get(field) ?? []).filter((name) => !named.has(name) && name.toLowerCase().includes(typed));
  offer(field.list, fitting.slice(0, MOST_SUGGESTED).map((name) => before + (/^[@#]/.test(name) ? "" : sign) + name));
}

document.addEventListener("focusin", async ({ target }) => {
  if (!target.matches("[data-suggest]")) return;
  try {
    known.set(target, await (await fetch(target.dataset.suggest)).json());
  } catch {
    // A name can be typed without them.
  }
  if (target.isConnected) suggest(target);
});

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-suggest]")) suggest(target);
});

function offerZones() {
  const field = document.getElementById("zone");
  if (!field) return;
  field.defaultValue = Intl.DateTimeFormat().resolvedOptions().timeZone;
  offer(field.list, Intl.supportedValuesOf("timeZone"));
}

document.addEventListener("page:shown", offerZones);
