// Tells the server the browser's time zone, in which it then writes times and counts days.

(() => {
  const cookie = `remit-zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}`;
  const isNew = !document.cookie.split("; ").includes(cookie);
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  // This page was written without it. live.js fetches a page again whenever it is shown again.
  if (isNew) addEventListener("load", () => document.dispatchEvent(new Event("visibilitychange")));
})();
