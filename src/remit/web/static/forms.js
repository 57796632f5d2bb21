// Shows a busy state while a form is sent, and empties the fields that hold credentials on leaving. Forms work without it.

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

// A browser may keep a whole page for Back, with all that was typed in it.
addEventListener("pagehide", () => {
  for (const form of document.querySelectorAll("#set-secret, #add-channel")) form.reset();
});
