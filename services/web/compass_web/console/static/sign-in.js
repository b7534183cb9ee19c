import "./forms.js";

const form = document.querySelector("form");

function takeCode() {
  if (!location.hash) return;
  form.elements.code.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  document.getElementById("with-link").hidden = false;
  document.getElementById("without-link").hidden = true;
  form.querySelector(".error").hidden = true;
  form.querySelector("button").focus();
}

addEventListener("hashchange", takeCode);
takeCode();
