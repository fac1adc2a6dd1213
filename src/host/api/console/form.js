// What only the "new rule" form needs. Like any view, it is fetched and kept fresh by script.js.

document.addEventListener("click", ({ target }) => {
  const download = /** @type {HTMLElement} */ (target).dataset.save;
  if (!download) return;
  const href = `data:application/yaml,${encodeURIComponent(document.getElementById("yaml")?.textContent ?? "")}`;
  Object.assign(document.createElement("a"), { href, download }).click();
});
