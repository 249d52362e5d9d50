// What the page does in the browser alone: keyboard use, links and scrolling.
(() => {
  let focused = null;
  let shown; // the fragment that links to the run on the page

  const atLink = () => new URLSearchParams(location.hash.slice(1)).has("q");
  // The mark tells an entry of the history that Back returns to from a link that has just been followed.
  const setAddress = (fragment) => history.replaceState({ opened: true }, "", fragment ?? "#page=ask");

  window.canvasLab = {
    // A clicked word is drawn anew, and the keyboard should stay on it.
    restoreFocus(element) {
      if (focused !== null && document.activeElement === document.body) {
        element.querySelector(`[data-number="${focused}"]`)?.focus();
      }
      focused = null;
    },

    // A link that is followed or pasted in an open page changes only the fragment, which loads nothing by itself.
    onLink(open) {
      window.addEventListener("hashchange", () => {
        if (!atLink()) return;
        if (history.state?.opened) return setAddress(shown);
        setAddress(location.hash);
        window.scrollTo(0, 0);
        open(location.hash);
      });
    },

    // A link that this tab has opened or copied before is not run again on a reload, over what has been typed since.
    linkToOpen: () => (atLink() && !(history.state?.opened && window.canvasKept.isWhole()) ? location.hash : ""),

    openLink() {
      const link = this.linkToOpen();
      if (link) setAddress(link);
      return link;
    },

    // The address names the run on the page, or none.
    showing(fragment) {
      if (fragment ? atLink() : location.hash === shown) setAddress(fragment);
      shown = fragment;
    },
  };

  document.addEventListener("keydown", (event) => {
    if (event.target.matches?.("span[role=button][data-number]") && ["Enter", " "].includes(event.key)) {
      event.preventDefault();
      focused = event.target.dataset.number;
      event.target.click();
    }
  });

  // Gradio opens a dropdown's list a moment after any key, by when Tab has left it. And a list that scrolls takes the focus.
  document.addEventListener("keydown", (event) => {
    if (!event.target.matches?.("input[role=combobox]") || !["Tab", "Shift"].includes(event.key)) return;
    event.stopPropagation();
    document.getElementById(event.target.getAttribute("aria-controls"))?.setAttribute("tabindex", "-1");
  }, true);

  // In an English browser, a number box drops the comma of "0,5" and reads 5.
  document.addEventListener("beforeinput", (event) => {
    if (!event.target.matches?.('input[type=number][step^="0."]') || !event.data?.includes(",")) return;
    event.preventDefault();
    document.execCommand("insertText", false, event.data.replace(",", "."));
  });

  // A link to an example runs it as its button does, with the visitor's own settings.
  document.addEventListener("click", ({ target }) => {
    const number = target.closest?.("a[data-example]")?.dataset.example;
    if (number) document.querySelector(`#examples [data-number="${number}"]`).click();
  });

  document.addEventListener("click", async (event) => {
    const link = event.target.closest?.("a.share-link");
    if (!link) return;
    event.preventDefault();
    setAddress(link.hash);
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
