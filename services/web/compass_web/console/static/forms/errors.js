// Tells why a form was not sent: in the form if that is in sight, and else in a toast.
import { toast } from "../page.js";

export function showError(form, text) {
  if (!form?.checkVisibility()) return toast(text, true);
  let error = form.querySelector(".error");
  if (!error) {
    error = Object.assign(document.createElement("p"), { className: "error", role: "alert" });
    error.dataset.added = "";
    form.prepend(error);
  }
  error.dataset.keep = "";
  error.textContent = text;
  error.hidden = false;
  error.scrollIntoView({ block: "nearest" });
}

export const hideError = (form) => Object.assign(form.querySelector(".error") ?? {}, { hidden: true, textContent: "" });

document.addEventListener("reset", ({ target }) => hideError(target));
