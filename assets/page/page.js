// What the page does in the browser alone: keyboard use, links and scrolling.
(() => {
  let focused = null;

  window.canvasLab = {
    // A clicked word is drawn anew, and the keyboard should stay on it.
    restoreFocus(element) {
      if (focused !== null && document.activeElement === document.body) {
        element.querySelector(`[data-number="${focused}"]`)?.focus();
      }
      focused = null;
    },
  };

  document.addEventListener("keydown", (event) => {
    if (event.target.matches?.("span[role=button][data-number]") && ["Enter", " "].includes(event.key)) {
      event.preventDefault();
      focused = event.target.dataset.number;
      event.target.click();
    }
  });

  document.addEventListener("click", async (event) => {
    const link = event.target.closest?.("a.share-link");
    if (!link) return;
    event.preventDefault();
    history.replaceState(null, "", link.href);
    try {
      await navigator.clipboard.writeText(link.href);
      link.textContent = "Link copied";
    } catch {
      // Browsers lend the clipboard only to https and localhost.
      link.textContent = "The link is in the address bar";
    }
  });

  // The two lens tables scroll as one, so that a cell stays beside its twin.
  document.addEventListener("scroll", ({ target }) => {
    if (!target.matches?.(".lens-scroll")) return;
    for (const table of document.querySelectorAll(".lens-scroll")) {
      if (table !== target && target.matches(":hover, :focus")) table.scrollTo(target.scrollLeft, target.scrollTop);
    }
  }, true);
})();
