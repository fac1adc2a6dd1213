// Shows the view that the address names. The host renders and escapes every view; this only fetches them.

const REFRESH_MS = 5000;
const SLOWEST_REFRESH_MS = 30000;
/** After so long without an answer the page says so, and after so long it asks again. */
const SLOW_MS = 3000;
const GIVE_UP_MS = 60000;
const TYPING_MS = 250;

const view = /** @type {HTMLElement} */ (document.getElementById("view"));
const problem = /** @type {HTMLElement} */ (document.getElementById("problem"));
const age = /** @type {HTMLElement} */ (document.getElementById("age"));
const login = /** @type {HTMLFormElement} */ (document.getElementById("login"));

let request = new AbortController();
let timer = 0;
/** Times by the wall clock, which goes on while the machine sleeps. `askedAt` is 0 once the host has answered. */
let askedAt = 0;
let shownAt = 0;
/** How long the host took the last time. */
let lastTook = 0;
/** The entry in the browser's history that the view belongs to. */
let shownEntry = "";
/** The section whose own links, such as those to its next page, led here. */
let section = "";

/** @returns {string} The view and its parameters. */
function address() {
  return location.hash.slice(1) || "overview";
}

/** @returns {string} */
function viewName() {
  return address().split("?")[0];
}

/** @returns {string} A name for the present entry in the browser's history. */
function entry() {
  if (!history.state) history.replaceState(`entry ${Math.random()}`, "");
  return history.state;
}

/** @param {string} text Empty if all is well. */
function complain(text) {
  problem.textContent = text;
  problem.hidden = !text;
}

/** Fetches the view, and keeps it fresh while it is looked at. */
async function load() {
  clearTimeout(timer);
  request.abort();
  request = new AbortController();
  const { signal } = request;
  const token = sessionStorage.getItem("token");
  const started = Date.now();
  askedAt ||= started;
  try {
    const path = encodeURIComponent(viewName()) + address().slice(viewName().length);
    const response = await fetch(`console/views/${path}`, {
      signal: AbortSignal.any([signal, AbortSignal.timeout(GIVE_UP_MS)]),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
    });
    const text = await response.text();
    askedAt = 0;
    login.hidden = response.status !== 401 && response.status !== 403;
    if (response.status === 401) return askForToken(token ? "The host does not take this token." : "");
    const isJson = response.headers.get("Content-Type") === "application/json";
    complain(response.ok ? "" : isJson ? JSON.parse(text).error : `The host answered ${response.status}.`);
    if (response.ok) show(text);
  } catch {
    if (signal.aborted) return;
    complain("The host does not answer. What you see may be out of date.");
  }
  if (shownEntry !== entry()) clear();
  showAge();
  // A view that costs the host more is asked for less often. One slow answer is a stall, and says nothing of the cost.
  const took = Date.now() - started;
  const rest = problem.hidden ? 10 * Math.min(took, lastTook) : 0;
  lastTook = took;
  timer = setTimeout(refresh, Math.min(Math.max(rest, REFRESH_MS), SLOWEST_REFRESH_MS));
}

/** @param {string} complaint */
function askForToken(complaint) {
  sessionStorage.removeItem("token");
  clear();
  complain(complaint);
  login.querySelector("input")?.focus();
}

function clear() {
  view.replaceChildren();
  shownEntry = "";
  showAge();
}

/** @returns {string} Why the view is not refreshed, if it is not. */
function whyStill() {
  if (!problem.hidden) return "";
  const isTyping = document.activeElement instanceof HTMLInputElement;
  return getSelection()?.type === "Range" && !isTyping ? "paused while text is selected" : "";
}

function refresh() {
  clearTimeout(timer);
  if (document.hidden || whyStill()) timer = setTimeout(refresh, REFRESH_MS);
  else load();
}

function showAge() {
  const seconds = Math.max(0, Math.round((Date.now() - shownAt) / 1000));
  const since = seconds < 120 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`;
  const isWaiting = askedAt > 0 && Date.now() - askedAt > SLOW_MS;
  const fault = isWaiting ? "waiting for the host" : problem.hidden ? "" : "the last refresh failed";
  age.textContent = [shownEntry && `Updated ${since} ago`, fault || whyStill()].filter(Boolean).join(" · ");
  age.hidden = !shownEntry && !isWaiting;
  age.classList.toggle("bad", fault !== "" || seconds * 1000 > 2 * SLOWEST_REFRESH_MS);
}

/** @param {string} markup */
function show(markup) {
  const template = document.createElement("template");
  template.innerHTML = markup;
  shownAt = Date.now();
  if (shownEntry === entry()) renewLiveParts(template.content);
  else replaceView(template.content);
  document.title = `${view.querySelector("h1")?.textContent} · Trimtab`;
}

/** @param {DocumentFragment} fresh Its other parts are left alone, and with them what is being typed. */
function renewLiveParts(fresh) {
  for (const part of fresh.querySelectorAll("[data-live]")) {
    const old = document.getElementById(part.id);
    if (!old || old.innerHTML === part.innerHTML) continue;
    const focused = old.contains(document.activeElement) ? document.activeElement : null;
    const place = focused ? twins(old, focused).indexOf(/** @type {HTMLElement} */ (focused)) : -1;
    old.innerHTML = part.innerHTML;
    const heirs = focused ? twins(old, focused) : [];
    (heirs[place] ?? heirs[0])?.focus({ preventScroll: true });
  }
}

/**
 * @param {Element} part
 * @param {Element} control
 * @returns {HTMLElement[]} The controls in a part that do the same as this one.
 */
function twins(part, control) {
  const purpose = (/** @type {Element} */ one) => one.getAttribute("href") ?? one.outerHTML;
  const alike = /** @type {NodeListOf<HTMLElement>} */ (part.querySelectorAll(control.tagName));
  return [...alike].filter((other) => purpose(other) === purpose(control));
}

/** @param {DocumentFragment} fresh */
function replaceView(fresh) {
  view.replaceChildren(fresh);
  shownEntry = entry();
  scrollTo(0, Number(sessionStorage.getItem(shownEntry)));
  document.getElementById(section)?.scrollIntoView();
  section = "";
  for (const link of document.querySelectorAll("header a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${viewName()}` ? "page" : null;
  }
}

/** The browser cannot restore it by itself, since the view arrives only after it has tried. */
function rememberScroll() {
  if (shownEntry) sessionStorage.setItem(shownEntry, String(scrollY));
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
  if (!form?.checkValidity()) return;
  history.replaceState(history.state, "", addressOf(form));
  request.abort();
  clearTimeout(timer);
  timer = setTimeout(load, TYPING_MS);
}

view.addEventListener("input", edited);
view.addEventListener("change", (event) => event.target instanceof HTMLSelectElement && edited(event));

view.addEventListener("submit", (event) => {
  event.preventDefault();
  load();
});

view.addEventListener("click", ({ target }) => {
  section = /** @type {Element} */ (target).closest("nav a")?.closest("section")?.id ?? "";
});

login.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", String(new FormData(login).get("token")).trim());
  login.reset();
  load();
});

addEventListener("hashchange", () => {
  rememberScroll();
  load();
});
addEventListener("steered", load);
addEventListener("pagehide", rememberScroll);
document.addEventListener("visibilitychange", () => shownEntry && refresh());

history.scrollRestoration = "manual";
setInterval(showAge, 1000);
load();
