// Adds the editor's live preview and a busy state while a form is sent. Forms work without it.

const body = document.body;

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  // With the server gone, sending would only lose what has been typed.
  if (body.matches(".disconnected, .leaving")) return event.preventDefault();
  body.classList.add("leaving");
  const button = event.submitter;
  button.ariaBusy = "true";
  if (button.dataset.busy) swapLabel(button);
});

function swapLabel(button) {
  [button.firstChild.textContent, button.dataset.busy] = [button.dataset.busy, button.firstChild.textContent];
}

function stopWaiting() {
  body.classList.remove("leaving");
  for (const button of document.querySelectorAll("button[aria-busy]")) {
    button.ariaBusy = null;
    if (button.dataset.busy) swapLabel(button);
  }
}

addEventListener("pageshow", stopWaiting);
window.navigation?.addEventListener("navigateerror", stopWaiting);

const editor = document.getElementById("editor");
const preview = document.getElementById("preview");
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

editor?.addEventListener("input", () => {
  preview.ariaBusy = "true";
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(showPreview, 200);
});
