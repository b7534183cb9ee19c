// Sends forms without leaving the page, so that a refusal loses nothing that was typed.
import { go, parse, refresh, toast } from "./page.js";

document.addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  const fields = new URLSearchParams(new FormData(form, event.submitter));
  const action = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  if (form.getAttribute("method") !== "post") return go(`${action ?? location.pathname}?${fields}`);
  if (form.ariaBusy === "true" || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  form.querySelector(".error")?.setAttribute("hidden", "");
  try {
    const response = await fetch(action, { method: "POST", body: fields });
    const text = await response.text();
    if (response.ok) succeed(form, fields, response.headers, text);
    else fail(form, text);
  } catch {
    fail(form, "The console cannot be reached. Try again shortly.");
  } finally {
    form.ariaBusy = null;
  }
});

function fail(form, text) {
  if (form.matches(".inline") || form.querySelector("[data-submit]")) {
    form.reset();
    return toast(text, true);
  }
  let error = form.querySelector(".error");
  if (!error) {
    error = Object.assign(document.createElement("p"), { className: "error", role: "alert" });
    form.prepend(error);
  }
  error.dataset.keep = "";
  error.textContent = text;
  error.hidden = false;
}

async function succeed(form, fields, headers, html) {
  const sent = new CustomEvent("form:sent", { cancelable: true, detail: { form, fields } });
  const resets = document.dispatchEvent(sent);
  // A field that submits itself would flick back to its old value until the page is read again.
  const submitsItself = form.querySelector("[data-submit]");
  if (resets && !submitsItself) form.reset();
  form.closest("dialog")?.close();
  if (headers.has("Compass-Location")) return go(headers.get("Compass-Location"));
  if (headers.get("Compass-Toast")) toast(decodeURIComponent(headers.get("Compass-Toast")));
  if (headers.has("Compass-Warning")) toast(decodeURIComponent(headers.get("Compass-Warning")), true);
  if (html) showOnce(html);
  await refresh();
  if (submitsItself) form.reset();
}

// A dialog from the server, which leaves no trace once it is closed.
function showOnce(html) {
  const dialog = parse(html).querySelector("dialog");
  document.body.append(dialog);
  dialog.addEventListener("close", () => dialog.remove());
  dialog.showModal();
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit]")) target.form.requestSubmit();
});

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(target)) menu.open = false;
  }
  const opener = target.closest("[data-open]");
  if (opener) document.getElementById(opener.dataset.open).showModal();
  target.closest("[data-close]")?.closest("dialog").close();
  const copier = target.closest("[data-copy]");
  if (copier) {
    const source = copier.parentElement.querySelector("pre");
    getSelection().selectAllChildren(source);
    // Over plain HTTP beyond loopback, browsers offer only the older way.
    if (navigator.clipboard) await navigator.clipboard.writeText(source.textContent);
    else if (!document.execCommand("copy")) return;
    copier.lastChild.textContent = "Copied";
  }
});

document.addEventListener("keydown", ({ key }) => {
  const menu = key === "Escape" && document.querySelector(".menu[open]");
  if (!menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});
