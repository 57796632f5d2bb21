// Asks for the page again every few seconds, and brings its live parts up to date. It shows only what the server said.

const PATIENCE = 10_000;
const SETTLING = 1_500;
const banner = document.getElementById("connection");
const keptByReader = new Set(["open", "aria-busy", "aria-disabled", "data-moved"]);
let heardAt = new Date();
let timer;
let isAsking = false;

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
    if (keptByReader.has(name) || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  updateChildren(old, fresh);
  if (follows) old.scrollTop = old.scrollHeight;
}

// An element with an id only ever becomes itself, so no button comes to act on another task or run.
function updateChildren(old, fresh) {
  const identity = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const spare = Map.groupBy(old.childNodes, identity);
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = spare.get(identity(node))?.shift();
    if (kept) update(kept, node);
    return kept ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let place = old.firstChild;
  for (const node of wanted) {
    if (node === place) place = place.nextSibling;
    else old.insertBefore(node, place);
  }
}

function say(trouble) {
  const text = trouble ? `${trouble} This page is as it was at ${heardAt.toLocaleTimeString()}.` : "";
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !trouble;
  document.body.classList.toggle("cut-off", Boolean(trouble));
  for (const button of document.querySelectorAll("form[method=post] button")) {
    button.ariaDisabled = trouble ? "true" : null;
  }
}

function placesOfButtons() {
  const buttons = [...document.querySelectorAll("form[method=post] button")];
  return new Map(buttons.map((button) => [button, button.getBoundingClientRect()]));
}

// A button that has just come under the pointer must not take a click that was meant for another.
function holdThoseMoved(before) {
  for (const [button, now] of placesOfButtons()) {
    const then = before.get(button);
    if (then && Math.hypot(now.x - then.x, now.y - then.y) < 8) continue;
    button.dataset.moved = "";
    setTimeout(() => delete button.dataset.moved, SETTLING);
  }
}

function show(page) {
  const before = placesOfButtons();
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) update(part, fresh);
  }
  holdThoseMoved(before);
  const unread = /^(\(\d+\) )?/;
  document.title = document.title.replace(unread, page.title.match(unread)[0]);
  Object.assign(document.body.dataset, page.body.dataset);
}

async function ask() {
  clearTimeout(timer);
  if (document.hidden || isAsking) return;
  isAsking = true;
  try {
    const answer = await fetch(document.body.dataset.poll, { signal: AbortSignal.timeout(PATIENCE) });
    if (answer.ok) {
      show(new DOMParser().parseFromString(await answer.text(), "text/html"));
      heardAt = new Date();
      say(null);
    } else {
      say(answer.status === 401 ? "You have been signed out. To sign in: remit open." : `Remit answers with error ${answer.status}.`);
    }
  } catch {
    say("Remit cannot be reached, and if it has stopped then no task is running. Trying again.");
  }
  isAsking = false;
  timer = setTimeout(ask, Number(document.body.dataset.every));
}

if (location.search.includes("done=")) {
  const address = new URL(location);
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}
for (const box of document.querySelectorAll("[data-follows]")) {
  if (document.querySelector("#content[data-live]") && !location.search) box.scrollTop = box.scrollHeight;
}
document.addEventListener("visibilitychange", ask);
addEventListener("pageshow", (event) => event.persisted && ask());
timer = setTimeout(ask, Number(document.body.dataset.every));
