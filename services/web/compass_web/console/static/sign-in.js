import "./forms/forms.js";

const part = (id) => document.getElementById(id);
const form = part("sign-in").querySelector("form");

// `text` is a link, or its code alone. Gives whether it was an invite.
function offerInvite(text) {
  const code = /cmpinv_\w+/.exec(text)?.[0];
  part("sign-in").hidden = Boolean(code);
  part("invite").hidden = !code;
  if (!code) return false;
  for (const { elements } of part("invite").querySelectorAll("form")) {
    elements.code.value = code;
    elements.workspace.value = /[?&]workspace=([^&#]+)/.exec(text)?.[1] ?? "";
  }
  part("invite").querySelector("button").focus();
  return true;
}

function takeCode() {
  // The address that led here may have had a fragment of its own.
  if (!location.hash.startsWith("#cmp")) return;
  const { href, hash } = location;
  history.replaceState(null, "", location.pathname);
  for (const error of document.querySelectorAll("form .error")) error.hidden = true;
  if (offerInvite(href)) return;
  form.elements.code.value = hash.slice(1);
  part("with-link").hidden = false;
  part("without-link").hidden = true;
  form.querySelector("button").focus();
}

form.addEventListener("submit", (event) => offerInvite(form.elements.code.value) && event.preventDefault());
addEventListener("hashchange", takeCode);
// A browser that lets Escape close the welcome would leave the person at a spent invite.
document.addEventListener("close", ({ target }) => target.querySelector("a").click(), true);
takeCode();
