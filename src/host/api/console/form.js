// What only the "new rule" form needs. Like any view, it is fetched and kept fresh by script.js.

/**
 * From an edit until the host's answer replaces them, the cards are about an earlier draft, and must not be used.
 * @param {Event} event
 */
function outdate({ target }) {
  if (!(target instanceof Element && target.closest("#draft"))) return;
  for (const card of document.querySelectorAll("#verdict > * > *")) card.setAttribute("inert", "");
}

document.addEventListener("input", outdate);
// A text field also changes when it is left, which is no edit.
document.addEventListener("change", (event) => event.target instanceof HTMLSelectElement && outdate(event));

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.dataset.save || target.closest("[inert]")) return;
  const href = `data:application/yaml,${encodeURIComponent(document.getElementById("yaml")?.textContent ?? "")}`;
  Object.assign(document.createElement("a"), { href, download: target.dataset.save }).click();
});
