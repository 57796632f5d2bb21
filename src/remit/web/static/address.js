// Keeps the page key (see page_key.py) out of the address bar, and in this origin's storage, which no other port can
// read. An address with no key gets the sign-in page, where this script adds the stored key and tries again.
// Pages work without it, with the key left in their addresses.

(() => {
  const KEY = /^\/~[0-9a-f]+(?=\/|$)/;
  const pageKey = location.pathname.match(KEY)?.[0] ?? "";
  const withoutKey = (address) => `${location.origin}${address.pathname.replace(KEY, "")}${address.search}${address.hash}`;
  const withKey = (key) => withoutKey(location).replace(location.origin, `${location.origin}${key}`);
  const setAddress = (address) => history.replaceState(history.state, "", address);

  function retryWithStoredKey() {
    const storedKey = localStorage.getItem("pageKey");
    if (!storedKey || storedKey === pageKey) return setAddress(withoutKey(location));
    document.documentElement.hidden = true;
    const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
    if (isReload) sessionStorage.setItem("scrollBeforeReload", sessionStorage.getItem("scroll"));
    location.replace(withKey(storedKey));
  }

  // A reload comes by way of the sign-in page, so the browser forgets how far down the reader was.
  function keepScroll() {
    const [address, top] = JSON.parse(sessionStorage.getItem("scrollBeforeReload")) ?? [];
    sessionStorage.removeItem("scrollBeforeReload");
    if (address === withoutKey(location)) addEventListener("load", () => scrollTo({ top, behavior: "instant" }));
    addEventListener("pagehide", () => sessionStorage.setItem("scroll", JSON.stringify([withoutKey(location), scrollY])));
  }

  function hideKey() {
    keepScroll();
    setAddress(withoutKey(location));
    addEventListener("pageshow", () => setAddress(withoutKey(location)));
    // So that Back leads straight here, and finds what had been typed.
    addEventListener("pagehide", () => setAddress(withKey(pageKey)));
  }

  // A link that is copied goes without the key. A download needs it, to be saved from the menu.
  function dropKey({ target }) {
    const link = target.closest?.("a[href^='/~']:not([download], #artifacts a)");
    if (link) link.href = withoutKey(link);
  }

  try {
    const { page } = document.currentScript.dataset;
    if (page === "sign-in") return retryWithStoredKey();
    localStorage.setItem("pageKey", pageKey);
    // The answer to a form keeps its address, so that a reload can send the form again.
    if (page === "GET") hideKey();
    addEventListener("contextmenu", dropKey);
  } catch {
    // The browser allows no storage, so the key stays in the address.
  }
})();
