// Keeps the page current. It fetches the same page again, and takes from it the parts marked "live".

const INTERVAL_MS = 5000;

/** @param {Document} fresh */
function takeOver(fresh) {
  const focused = document.activeElement?.getAttribute("href");
  for (const part of fresh.querySelectorAll(".live")) {
    const old = document.getElementById(part.id);
    if (old && !old.isEqualNode(part)) {
      old.replaceWith(part);
    }
  }
  if (focused && document.activeElement === document.body) {
    const links = [...document.links];
    links.find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }
}

/** @returns {Promise<boolean>} Whether narthex has answered. */
async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(6 * INTERVAL_MS) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    // Someone who has selected text is about to copy it.
    if (response.ok && (getSelection()?.isCollapsed ?? true)) {
      takeOver(fresh);
    }
    return response.ok;
  } catch {
    return false;
  }
}

/** @returns {Promise<void>} */
async function keepCurrent() {
  if (!document.hidden) {
    const hasAnswered = await refresh();
    document.getElementById("offline")?.toggleAttribute("hidden", hasAnswered);
  }
  setTimeout(keepCurrent, INTERVAL_MS);
}

setTimeout(keepCurrent, INTERVAL_MS);
