// Forms work without this. It adds the live preview, and shows when an answer is awaited.

const body = document.body;

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  // With the server gone, sending would only lose what has been typed.
  if (body.matches(".cut-off, .leaving")) return event.preventDefault();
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

for (const all of document.querySelectorAll("[data-ticks]")) {
  all.addEventListener("change", () => {
    for (const box of all.form.querySelectorAll(`[name="${all.dataset.ticks}"]`)) box.checked = all.checked;
  });
}

const editor = document.getElementById("editor");
const preview = document.getElementById("preview");
let pause;
let latest;

async function showPreview() {
  latest?.abort();
  const { signal } = (latest = new AbortController());
  const address = editor.getAttribute("action").replace(/^(\/~\w+)\/.*/, "$1/preview");
  try {
    const answer = await fetch(address, { method: "POST", body: new URLSearchParams(new FormData(editor)), signal });
    if (!answer.ok) throw new Error(answer.statusText);
    preview.replaceChildren(...new DOMParser().parseFromString(await answer.text(), "text/html").body.childNodes);
  } catch {
    if (signal.aborted) return;
    preview.textContent = "The preview cannot be had just now.";
  }
  preview.ariaBusy = null;
}

editor?.addEventListener("input", () => {
  preview.ariaBusy = "true";
  clearTimeout(pause);
  pause = setTimeout(showPreview, 200);
});
