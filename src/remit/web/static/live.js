// Fetches the page again every few seconds, and updates the elements marked `data-live` to match the server's HTML.

const POLL_TIMEOUT_MS = 10_000;
const CLICK_GUARD_MS = 1_500;
const banner = document.getElementById("connection");
const browserOwnedAttributes = new Set(["open", "aria-busy", "aria-disabled", "data-moved"]);
let lastUpdatedAt = new Date();
let timer;
let isPolling = false;

// Nodes that stay are changed in place, so focus, scrolling, open details and typed text all survive.
function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    // Adding to a text keeps what is selected in it.
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  const follows = "follows" in old.dataset && old.scrollHeight - old.scrollTop - old.clientHeight < 40;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (browserOwnedAttributes.has(name) || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  updateChildren(old, fresh);
  if (follows) old.scrollTop = old.scrollHeight;
}

// An element with an id is reused only for that id, so that no button comes to act on another task or run.
function updateChildren(old, fresh) {
  const identity = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const reusable = Map.groupBy(old.childNodes, identity);
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = reusable.get(identity(node))?.shift();
    if (kept) update(kept, node);
    return kept ?? node;
  });
  for (const node of [...reusable.values()].flat()) node.remove();
  let place = old.firstChild;
  for (const node of wanted) {
    if (node === place) place = place.nextSibling;
    else old.insertBefore(node, place);
  }
}

function showConnectionProblem(problem) {
  const text = problem ? `${problem} This page is as it was at ${lastUpdatedAt.toLocaleTimeString()}.` : "";
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !problem;
  document.body.classList.toggle("disconnected", Boolean(problem));
  for (const button of document.querySelectorAll("form[method=post] button")) {
    button.ariaDisabled = problem ? "true" : null;
  }
}

function measureButtons() {
  const buttons = [...document.querySelectorAll("form[method=post] button")];
  return new Map(buttons.map((button) => [button, button.getBoundingClientRect()]));
}

// A button that has just come under the pointer must not take a click that was meant for another.
function guardMovedButtons(before) {
  for (const [button, now] of measureButtons()) {
    const then = before.get(button);
    if (then && Math.hypot(now.x - then.x, now.y - then.y) < 8) continue;
    button.dataset.moved = "";
    setTimeout(() => delete button.dataset.moved, CLICK_GUARD_MS);
  }
}

function updateLiveParts(page) {
  const before = measureButtons();
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) update(part, fresh);
  }
  guardMovedButtons(before);
  const unread = /^(\(\d+\) )?/;
  document.title = document.title.replace(unread, page.title.match(unread)[0]);
  Object.assign(document.body.dataset, page.body.dataset);
}

async function poll() {
  clearTimeout(timer);
  if (document.hidden || isPolling) return;
  isPolling = true;
  try {
    const response = await fetch(document.body.dataset.poll, { signal: AbortSignal.timeout(POLL_TIMEOUT_MS) });
    if (response.ok) {
      updateLiveParts(new DOMParser().parseFromString(await response.text(), "text/html"));
      lastUpdatedAt = new Date();
      showConnectionProblem(null);
    } else {
      showConnectionProblem(response.status === 401 ? "You have been signed out. To sign in: remit open." : `Remit answers with error ${response.status}.`);
    }
  } catch {
    showConnectionProblem("Remit cannot be reached, and if it has stopped then no task is running. Trying again.");
  }
  isPolling = false;
  timer = setTimeout(poll, Number(document.body.dataset.every));
}

if (location.search.includes("done=")) {
  const address = new URL(location);
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}
for (const box of document.querySelectorAll("[data-follows]")) {
  if (document.querySelector("#content[data-live]") && !location.search) box.scrollTop = box.scrollHeight;
}
document.addEventListener("visibilitychange", poll);
addEventListener("pageshow", (event) => event.persisted && poll());
timer = setTimeout(poll, Number(document.body.dataset.every));
