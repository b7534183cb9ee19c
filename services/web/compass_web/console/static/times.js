// Writes each <time> in the reader's language and time zone.

const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const clock = format({ timeStyle: "short" });
const dayAndClock = format({ month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const date = format({ dateStyle: "medium" });
const full = format({ dateStyle: "full", timeStyle: "medium" });
const relative = new Intl.RelativeTimeFormat(undefined, { style: "short" });

const STYLES = {
  date,
  clock: (at) => (at.toDateString() === new Date().toDateString() ? clock(at) : dayAndClock(at)),
  ago(at) {
    const minutes = (at - Date.now()) / 60_000;
    if (Math.abs(minutes) > 30 * 1440) return date(at);
    for (const [unit, size] of [["day", 1440], ["hour", 60], ["minute", 1]]) {
      if (Math.abs(minutes) >= size) return relative.format(Math.round(minutes / size), unit);
    }
    return "just now";
  },
};

export function localise(root) {
  for (const element of root.querySelectorAll("time[data-style]")) {
    const at = new Date(element.dateTime);
    element.textContent = STYLES[element.dataset.style](at);
    element.title = full(at);
  }
}
