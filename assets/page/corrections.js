// A click on a word changes its tag here, without the server, so that no click waits for another or gets lost.
(() => {
  const NEXT = { source: "target", target: "other", other: "source" };

  // The words on show may be a click behind, so those of the same text are asked first.
  function overridesOn(line, kept) {
    try {
      const { text, overrides } = JSON.parse(kept);
      if (text === line.dataset.text) return overrides.map(([start, end, tag]) => [start, end, tag]);
    } catch {
      // There are none yet.
    }
    return [...line.querySelectorAll(".overridden")].map((word) => [...spanOf(word), Object.keys(NEXT).find((tag) => word.classList.contains(tag))]);
  }

  const spanOf = ({ dataset }) => [Number(dataset.number), Number(dataset.end)];

  // Takes and gives corrections as ui/live/corrections.py reads them. Back at the tagger's own tag, a word has none.
  function cycled(clicked, kept) {
    const line = clicked.closest(".words");
    const before = overridesOn(line, kept);
    const overrides = [];
    for (const word of line.querySelectorAll("[data-number]")) {
      const [start, end] = spanOf(word);
      const had = before.findLast(([from, to]) => from <= start && end <= to)?.[2] ?? word.dataset.guess;
      const tag = word === clicked ? NEXT[had] : had;
      if (tag !== word.dataset.guess) overrides.push([start, end, tag]);
      for (const each in NEXT) word.classList.toggle(each, each === tag);
      word.classList.toggle("overridden", tag !== word.dataset.guess);
    }
    return overrides.length ? JSON.stringify({ text: line.dataset.text, overrides }) : "";
  }

  window.canvasCorrections = { cycled };
})();
