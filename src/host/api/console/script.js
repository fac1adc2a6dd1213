// Shows the view that the address names. The host renders and escapes every view; this only fetches them.

const REFRESH_MS = 5000;
const TYPING_MS = 250;

const view = /** @type {HTMLElement} */ (document.getElementById("view"));
const problem = /** @type {HTMLElement} */ (document.getElementById("problem"));
const login = /** @type {HTMLFormElement} */ (document.getElementById("login"));

let request = new AbortController();
let timer = 0;

/** @returns {string} The view and its parameters. */
function address() {
  return location.hash.slice(1) || "overview";
}

/** @returns {string} */
function viewName() {
  return address().split("?")[0];
}

/** @param {string} text Empty if all is well. */
function complain(text) {
  problem.textContent = text;
  problem.hidden = !text;
}

/**
 * Fetches the view, and keeps it fresh while it is looked at.
 * @param {boolean} whole Or only its live parts, which leaves what is being typed alone.
 */
async function load(whole) {
  clearTimeout(timer);
  request.abort();
  request = new AbortController();
  const { signal } = request;
  const token = sessionStorage.getItem("token");
  const started = performance.now();
  try {
    const path = encodeURIComponent(viewName()) + address().slice(viewName().length);
    const response = await fetch(`console/views/${path}`, {
      signal,
      headers: token ? { Authorization: `Bearer ${token}` } : {},
    });
    const text = await response.text();
    login.hidden = response.status !== 401;
    if (response.status === 401) {
      sessionStorage.removeItem("token");
      view.replaceChildren();
      complain(token ? "The host does not take this token." : "");
      login.querySelector("input")?.focus();
      return;
    }
    const isJson = response.headers.get("Content-Type") === "application/json";
    complain(response.ok ? "" : isJson ? JSON.parse(text).error : `The host answered ${response.status}.`);
    if (response.ok) show(text, whole || !view.hasChildNodes());
    else if (whole) view.replaceChildren();
  } catch {
    if (signal.aborted) return;
    complain("The host does not answer. What you see may be out of date.");
    if (whole) view.replaceChildren();
  }
  // A view that costs the host more is asked for less often.
  timer = setTimeout(refresh, Math.max(REFRESH_MS, 10 * (performance.now() - started)));
}

function refresh() {
  const isInUse = getSelection()?.type === "Range" || view.querySelector("[data-still], a:focus-visible");
  if (document.hidden || (isInUse && problem.hidden)) timer = setTimeout(refresh, REFRESH_MS);
  else load(false);
}

/**
 * @param {string} markup
 * @param {boolean} whole
 */
function show(markup, whole) {
  const template = document.createElement("template");
  template.innerHTML = markup;
  if (!whole) {
    for (const part of template.content.querySelectorAll("[data-live]")) {
      const old = document.getElementById(part.id);
      if (old && old.innerHTML !== part.innerHTML) old.innerHTML = part.innerHTML;
    }
    return;
  }
  view.replaceChildren(template.content);
  scrollTo(0, 0);
  document.title = `${view.querySelector("h1")?.textContent} · Trimtab`;
  for (const link of document.querySelectorAll("header a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${viewName()}` ? "page" : null;
  }
}

/**
 * @param {HTMLFormElement} form
 * @returns {string} The address of this view with the fields of the form.
 */
function addressOf(form) {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
  return `#${viewName()}?${new URLSearchParams(fields.filter(([, value]) => value))}`;
}

/** @param {Event} event A field has been edited. */
function edited({ target }) {
  const { form } = /** @type {HTMLInputElement} */ (target);
  if (!form?.checkValidity() || form.querySelector("[data-go]")) return;
  history.replaceState(null, "", addressOf(form));
  request.abort();
  clearTimeout(timer);
  timer = setTimeout(() => load(false), TYPING_MS);
}

view.addEventListener("input", edited);
view.addEventListener("change", (event) => event.target instanceof HTMLSelectElement && edited(event));

view.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.querySelector("[data-go]")) location.hash = addressOf(form);
  else load(false);
});

login.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", String(new FormData(login).get("token")).trim());
  login.reset();
  load(true);
});

addEventListener("hashchange", () => load(true));
load(true);
