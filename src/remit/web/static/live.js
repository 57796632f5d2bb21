// Fetches the page again every few seconds, and updates the elements marked `data-live` to match the server's HTML.

const POLL_TIMEOUT_MS = 10_000;
const CLICK_GUARD_MS = 1_500;
const banner = document.getElementById("connection");
const browserOwnedAttributes = new Set(["open", "aria-busy", "aria-disabled", "data-moved"]);
const heldUpdates = new WeakMap();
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
  if (holdWhileReading(old, fresh)) return;
  const follows = "follows" in old.dataset && isAtEnd(old);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (browserOwnedAttributes.has(name) || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  updateChildren(old, fresh);
  if (follows) old.scrollTop = old.scrollHeight;
}

function isAtEnd(box) {
  return box.scrollHeight - box.scrollTop - box.clientHeight < 8;
}

// A long transcript shows only its end. That must not move on from under someone who has scrolled back in it.
function holdWhileReading(old, fresh) {
  const holds = old.dataset.startsAt !== fresh.dataset.startsAt && !isAtEnd(old.querySelector("[data-follows]"));
  if (holds) {
    heldUpdates.set(old, fresh);
    old.classList.add("held");
  } else {
    heldUpdates.delete(old);
  }
  return holds;
}

function catchUp({ target: box }) {
  const part = box.closest?.("[data-starts-at]");
  if (heldUpdates.has(part) && isAtEnd(part.querySelector("[data-follows]"))) update(part, heldUpdates.get(part));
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
  const gone = new Set();
  for (const node of [...reusable.values()].flat()) {
    if (keepTypedText(node)) gone.add(node);
    else node.remove();
  }
  let place = old.firstChild;
  for (const node of wanted) {
    // Moving an element would take its focus and its scrolling, so what stands in its way is moved instead.
    const stays = node.parentNode === old && node.nodeType === Node.ELEMENT_NODE;
    const isInItsWay = () => place.nodeType !== Node.ELEMENT_NODE || gone.has(place) || node.contains(document.activeElement);
    while (stays && place !== node && isInItsWay()) {
      const passed = place;
      place = place.nextSibling;
      if (!gone.has(passed)) passed.remove();
    }
    if (node === place) place = place.nextSibling;
    else old.insertBefore(node, place);
  }
}

// Says whether a node that has gone from the page holds typed text. It then stays, with nothing left to press.
function keepTypedText(node) {
  const box = [...(node.querySelectorAll?.("textarea") ?? [])].find((each) => each.value !== each.defaultValue);
  if (box && !node.querySelector(".gone")) {
    const textContent = "This no longer waits for you, so what you typed was not sent. It stays here for you to copy.";
    box.after(Object.assign(document.createElement("p"), { className: "gone caution", role: "status", textContent }));
    for (const button of node.querySelectorAll("button")) button.remove();
  }
  return Boolean(box);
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
document.addEventListener("scroll", catchUp, { capture: true });
document.addEventListener("click", ({ target }) => {
  const box = target.closest("[data-follow]")?.closest("[data-starts-at]").querySelector("[data-follows]");
  if (box) box.scrollTop = box.scrollHeight;
});
document.addEventListener("visibilitychange", poll);
addEventListener("pageshow", (event) => event.persisted && poll());
timer = setTimeout(poll, Number(document.body.dataset.every));
