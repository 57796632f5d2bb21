// The task editor's live preview, and its copy of what has been typed, which outlasts Back and a reload.
// A browser's own copy would put old text beside the number of a newer revision, so the form turns that off.

const editor = document.getElementById("editor");
const preview = document.getElementById("preview");
const [arrival] = performance.getEntriesByType("navigation");
const readCopy = (key) => JSON.parse(sessionStorage.getItem(key));
let debounceTimer;
let previewRequest;

async function showPreview() {
  previewRequest?.abort();
  const { signal } = (previewRequest = new AbortController());
  const address = editor.getAttribute("action").replace(/^(\/~\w+)\/.*/, "$1/preview");
  try {
    const response = await fetch(address, { method: "POST", body: new URLSearchParams(new FormData(editor)), signal });
    if (!response.ok) throw new Error(response.statusText);
    preview.replaceChildren(...new DOMParser().parseFromString(await response.text(), "text/html").body.childNodes);
  } catch {
    if (signal.aborted) return;
    preview.textContent = "The preview cannot be had just now.";
  }
  preview.ariaBusy = null;
}

function schedulePreview() {
  preview.ariaBusy = "true";
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(showPreview, 200);
}

const listControls = () => [...editor.querySelectorAll("input:not([type=hidden]), textarea, select")];
const isTick = (control) => control.matches("[type=checkbox], [type=radio]");
const identify = (control) => (isTick(control) ? `${control.name}=${control.value}` : control.name);
const readValue = (control) => (isTick(control) ? control.checked : control.value);
// The form's path has the key of this sign-in, so whoever signs in next on this tab is not given the copy.
const formPath = () => editor.getAttribute("action");
const copyKey = () => `editor ${formPath()} ${location.pathname.replace(/^\/~\w+/, "")}${location.search}`;

function saveCopy() {
  const values = Object.fromEntries(listControls().map((control) => [identify(control), readValue(control)]));
  sessionStorage.setItem(copyKey(), JSON.stringify({ form: formPath(), revision: editor.dataset.basedOn, values }));
}

// The text comes back with the revision that it was typed over, so that saving it meets any change made since.
function restoreCopy() {
  const copy = readCopy(copyKey());
  if (!copy) return;
  if (copy.isDiscarded && arrival.type !== "back_forward") return sessionStorage.removeItem(copyKey());
  const differs = (control) => identify(control) in copy.values && copy.values[identify(control)] !== readValue(control);
  const changed = listControls().filter(differs);
  if (!changed.length) return;
  for (const control of changed) {
    const value = copy.values[identify(control)];
    if (control.options && ![...control.options].some((option) => option.value === value)) control.add(new Option(value));
    control[isTick(control) ? "checked" : "value"] = value;
    control.closest("details")?.setAttribute("open", "");
  }
  document.getElementById("restored").hidden = false;
  if (copy.revision !== editor.dataset.basedOn) {
    editor.elements.revision.value = editor.dataset.basedOn = copy.revision;
    document.getElementById("changed-since").hidden = false;
  }
  saveCopy();
  schedulePreview();
}

function discardCopy({ target }) {
  const copy = target.closest("[data-discard]") && readCopy(copyKey());
  if (copy) sessionStorage.setItem(copyKey(), JSON.stringify({ ...copy, isDiscarded: true }));
}

// Only a form that was saved is answered with a redirect.
function forgetSavedCopies() {
  const sent = sessionStorage.getItem("sent editor");
  sessionStorage.removeItem("sent editor");
  if (!sent || !arrival.redirectCount) return;
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith("editor ") && readCopy(key).form === sent) sessionStorage.removeItem(key);
  }
}

editor?.addEventListener("input", schedulePreview);
forgetSavedCopies();
if (editor) {
  editor.addEventListener("input", saveCopy);
  editor.addEventListener("submit", () => sessionStorage.setItem("sent editor", formPath()));
  document.addEventListener("click", discardCopy);
  if ("isAnswer" in editor.dataset) {
    // Back and reload then ask for the form, and do not send it again.
    history.replaceState(null, "", formPath());
    saveCopy();
  } else {
    restoreCopy();
  }
}
