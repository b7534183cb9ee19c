// Posts to the server: in order for each address, and so that a repeat after a lost answer acts once.
import { go, parse, refresh, toast } from "../page.js";

const PATIENCE_MS = 30_000;
const NO_ANSWER = "Compass cannot be reached. Try again shortly.";
// The last post to each address that is still under way.
const underWay = new Map();

// Short, and no copy of a secret.
export function fingerprint(fields) {
  // The stand-in for no file has no name, and is stamped with the present time.
  const text = JSON.stringify([...fields].filter(([, value]) => value.name !== ""), ["name", "size", "lastModified"]);
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 16777619) ^ text.charCodeAt(at)) >>> 0;
  return `${text.length}:${hash}`;
}

// The ids of the posts that have not succeeded, which must outlast a reload as their drafts do.
const unconfirmed = (action) => JSON.parse(sessionStorage.getItem(`sent:${action}`)) ?? {};
const remember = (action, ids) => sessionStorage.setItem(`sent:${action}`, JSON.stringify(ids));

export const forgetUnconfirmed = (action) => sessionStorage.removeItem(`sent:${action}`);

function requestId(action, print) {
  let ids = unconfirmed(action);
  // Whoever sends something else has moved on, and may later mean the old words anew.
  if (!ids[print] && !underWay.has(action)) ids = {};
  ids[print] ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  remember(action, ids);
  return ids[print];
}

// `fields` is a FormData if it holds files, and else URLSearchParams. Never rejects.
export function post(action, fields) {
  const print = fingerprint([...fields].filter(([name]) => name !== "request_id"));
  if (!fields.has("request_id")) fields.set("request_id", requestId(action, print));
  const answered = Promise.resolve(underWay.get(action)).then(async () => {
    const answer = await exchange(action, fields);
    if (answer.ok) remember(action, { ...unconfirmed(action), [print]: undefined });
    if (underWay.get(action) === answered) underWay.delete(action);
    return answer;
  });
  underWay.set(action, answered);
  return answered;
}

async function exchange(action, body) {
  const hasFiles = [...body.values()].some((value) => value.size);
  try {
    const response = await fetch(action, { method: "POST", body, signal: hasFiles ? null : AbortSignal.timeout(PATIENCE_MS) });
    const { ok, headers } = response;
    const type = headers.get("Content-Type") ?? "";
    if (type.startsWith("application/json")) return { ok, headers, ...(await response.json()) };
    // A proxy answers for a node that is down with a page of its own.
    if (!ok && !type.startsWith("text/plain")) return { ok, text: `${NO_ANSWER} (HTTP ${response.status})` };
    return { ok, headers, text: await response.text(), isRefusal: response.status < 500 };
  } catch {
    return { ok: false, text: NO_ANSWER };
  }
}

export const leadsOn = ({ headers }) => headers.has("Compass-Location");

// Does what a successful answer asks. One who has left the page meanwhile is not led away.
export function follow({ headers, text }, hasLeft = false) {
  if (headers.get("Compass-Toast")) toast(decodeURIComponent(headers.get("Compass-Toast")));
  if (headers.has("Compass-Warning")) toast(decodeURIComponent(headers.get("Compass-Warning")), true);
  if (leadsOn({ headers }) && !hasLeft) return go(headers.get("Compass-Location"));
  if (text) showOnce(text);
  if (document.getElementById("app")) return refresh();
}

// A dialog from the server, which leaves no trace once it is closed.
function showOnce(html) {
  const dialog = parse(html).querySelector("dialog");
  document.body.append(dialog);
  dialog.addEventListener("close", () => dialog.remove());
  dialog.showModal();
}

// A change that no form stands behind. Gives whether it was made.
export async function send(action, values) {
  const answer = await post(action, new URLSearchParams(values));
  if (answer.ok) await follow(answer);
  else toast(answer.text, true);
  return answer.ok;
}

addEventListener("beforeunload", (event) => underWay.size && event.preventDefault());
