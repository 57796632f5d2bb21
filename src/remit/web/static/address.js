// Pages work without this, with the sign-in's key in their addresses. It keeps that key in this origin's storage, which
// no other port can read, and out of the address bar. A plain address is answered with the sign-in page, which adds it.

(() => {
  const KEY = /^\/~[0-9a-f]+(?=\/|$)/;
  const given = location.pathname.match(KEY)?.[0] ?? "";
  const plain = (address) => `${location.origin}${address.pathname.replace(KEY, "")}${address.search}${address.hash}`;
  const withKey = (key) => plain(location).replace(location.origin, `${location.origin}${key}`);
  const show = (address) => history.replaceState(history.state, "", address);

  function resume() {
    const kept = localStorage.getItem("pageKey");
    if (!kept || kept === given) return show(plain(location));
    document.documentElement.hidden = true;
    if (performance.getEntriesByType("navigation")[0]?.type !== "reload") sessionStorage.removeItem("scroll");
    location.replace(withKey(kept));
  }

  // A reload comes by way of the sign-in page, so the browser forgets how far down the reader was.
  function keepScroll() {
    const [address, top] = JSON.parse(sessionStorage.getItem("scroll")) ?? [];
    const isReload = document.referrer.split("#")[0] === plain(location).split("#")[0] && address === plain(location);
    sessionStorage.removeItem("scroll");
    if (isReload) addEventListener("load", () => scrollTo({ top, behavior: "instant" }));
    addEventListener("pagehide", () => sessionStorage.setItem("scroll", JSON.stringify([plain(location), scrollY])));
  }

  function hideKey() {
    keepScroll();
    show(plain(location));
    addEventListener("pageshow", () => show(plain(location)));
    // So that Back leads straight here, and finds what had been typed.
    addEventListener("pagehide", () => show(withKey(given)));
  }

  // A link that is copied goes without the key. A download needs it, to be saved from the menu.
  function dropKey({ target }) {
    const link = target.closest?.("a[href^='/~']:not([download], #artifacts a)");
    if (link) link.href = plain(link);
  }

  try {
    const { page } = document.currentScript.dataset;
    if (page === "sign-in") return resume();
    localStorage.setItem("pageKey", given);
    // The answer to a form keeps its address, so that a reload can send the form again.
    if (page === "GET") hideKey();
    addEventListener("contextmenu", dropKey);
  } catch {
    // The browser allows no storage, so the key stays in the address.
  }
})();
