// Asks for a confirmation of each control, and then calls the API. The buttons in a view say what to ask.

const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("confirm"));
const form = /** @type {HTMLFormElement} */ (dialog.querySelector("form"));
const confirmed = /** @type {HTMLButtonElement} */ (document.getElementById("confirmed"));
const cancelled = /** @type {HTMLElement} */ (document.getElementById("cancelled"));
const refusal = /** @type {HTMLElement} */ (document.getElementById("refusal"));
const sending = /** @type {HTMLElement} */ (document.getElementById("sending"));
const outcome = /** @type {HTMLElement} */ (document.getElementById("outcome"));

const GIVE_UP_MS = 30000;

/** What the button said when it was pressed. A refresh may replace the button itself. */
let control = { path: "", method: "" };

/** @param {string[]} wanted Names of fields. One that ends in `?` may stay empty. */
function showFields(wanted) {
  for (const input of form.querySelectorAll("input")) {
    input.required = wanted.includes(input.name);
    input.disabled = !input.required && !wanted.includes(`${input.name}?`);
    /** @type {HTMLElement} */ (input.parentElement).hidden = input.disabled;
  }
}

/** @param {HTMLElement} button */
function ask({ dataset, textContent }) {
  control = { path: dataset.control ?? "", method: dataset.method ?? "" };
  form.reset();
  showFields([...(dataset.fields ?? "").split(" "), "reason?"]);
  for (const part of ["question", "effect"]) {
    /** @type {HTMLElement} */ (document.getElementById(part)).textContent = dataset[part] ?? "";
  }
  confirmed.textContent = textContent;
  refusal.hidden = true;
  dialog.showModal();
}

/** @param {string} text */
function refuse(text) {
  refusal.textContent = text;
  refusal.hidden = false;
  if (!dialog.open) dialog.showModal();
}

/** @param {boolean} isSending A request that is under way cannot be cancelled. */
function showSending(isSending) {
  confirmed.disabled = isSending;
  sending.hidden = !isSending;
  cancelled.textContent = isSending ? "Close" : "Cancel";
}

function askForToken() {
  const input = /** @type {HTMLInputElement} */ (form.elements.namedItem("token"));
  input.disabled = false;
  /** @type {HTMLElement} */ (input.parentElement).hidden = false;
  input.focus();
}

async function send() {
  const fields = new URLSearchParams();
  let token = sessionStorage.getItem("token");
  for (const [name, entry] of new FormData(form)) {
    const value = String(entry).trim();
    if (value && name === "token") token = value;
    else if (value) fields.append(name, value);
  }
  const response = await fetch(`api/v1/${control.path}&${fields}`, {
    method: control.method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(GIVE_UP_MS),
  });
  const answer = await response.json();
  if (response.status === 401 || response.status === 403) askForToken();
  if (!response.ok) return refuse(answer.error);
  if (token) sessionStorage.setItem("token", token);
  dialog.close();
  outcome.textContent = [`Done: ${answer.message}.`, ...(answer.notes ?? [])].join(" ");
  outcome.hidden = false;
  dispatchEvent(new Event("steered"));
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  showSending(true);
  try {
    await send();
  } catch {
    refuse("The host did not answer, so this may or may not have been done. Look at the page before you try again.");
  }
  showSending(false);
});

document.addEventListener("click", ({ target }) => {
  const button = /** @type {Element} */ (target).closest("[data-control]");
  if (button instanceof HTMLElement) ask(button);
});
cancelled.addEventListener("click", () => dialog.close());

addEventListener("hashchange", () => {
  dialog.close();
  outcome.hidden = true;
});

export {};
