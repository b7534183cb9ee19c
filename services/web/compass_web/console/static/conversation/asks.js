// In a single choice, typing an answer chooses it, and choosing it leads to its box.

// While capturing, so that the draft has the choice too.
document.addEventListener("input", ({ target }) => {
  if (target.matches(".own-words > :last-child") && target.value.trim()) target.previousElementSibling.checked = true;
}, true);

document.addEventListener("click", ({ target, detail }) => {
  // An arrow key clicks a radio button too, and must be able to move on.
  if (detail && target.matches(".own-words > :first-child")) target.nextElementSibling.focus();
});
