// Follows the workspace, and reads the page again when something that it names has changed.
import { announce, base, main, refresh } from "./page.js";

// The server speaks at least every five seconds.
const SILENCE_MS = 15_000;
const banner = document.getElementById("offline");
let source;
let timer;
let failures = 0;
let isFirst;

function disconnect() {
  clearTimeout(timer);
  source?.close();
}

function connect() {
  disconnect();
  isFirst = true;
  source = new EventSource(`${base}/events`);
  source.onerror = lost;
  source.onmessage = receive;
  timer = setTimeout(lost, SILENCE_MS);
}

function receive({ data }) {
  clearTimeout(timer);
  timer = setTimeout(lost, SILENCE_MS);
  failures = 0;
  banner.hidden = true;
  const update = { ...JSON.parse(data), isFirst };
  isFirst = false;
  announce("live:update", update);
  const watched = ["ready", "resync_required", ...main().dataset.live.split(/\s+/)];
  if (update.changed.some((subject) => watched.includes(subject))) refresh();
}

function lost() {
  disconnect();
  banner.hidden = false;
  // If the session has ended, this finds out and leaves for the sign-in page.
  refresh();
  timer = setTimeout(connect, Math.min(250 * 2 ** failures++, 4000) * (1 + Math.random() / 2));
}

// A browser allows six connections to a host, so hidden tabs give theirs up.
document.addEventListener("visibilitychange", () => (document.hidden ? disconnect() : connect()));
addEventListener("offline", lost);
addEventListener("online", connect);
if (!document.hidden) connect();
