// The result on the live page: it is dimmed once the form differs, its curve follows typing and α, and it outlasts a reload.
(() => {
  const PAUSE_MS = 350;
  const RETRY_MS = 2000;
  const MOST_CHARACTERS = 1_000_000; // of the five million or so that a browser stores for all tabs of the page
  const parts = {}; // the markup that the server last sent, by name
  let server, figure, slider, strength, note, dragged;
  let live = ""; // the curve for what has been typed since the run
  let drawnCurve, drawnPoint;
  let entered, timer, asking;
  let wanted = null; // the α that has been dragged to
  let awaited = null; // "run" or "sweep", once it has been asked for on behalf of `wanted`

  const find = (selector) => document.querySelector(selector);
  const parsed = (markup) => Object.assign(document.createElement("template"), { innerHTML: markup ?? "" }).content;

  // Whether what `holder` shows was made from other values than the form's.
  function isStale(holder) {
    const made = holder.querySelector("[data-entered]");
    return Boolean(made) && !window.canvasTyped.holds(JSON.parse(made.dataset.entered));
  }

  // Only the opening tag is read, since this runs at every key.
  const isCurrent = (markup) => Boolean(markup) && !isStale(parsed(markup.slice(0, markup.indexOf(">") + 1)));

  const hasEnded = () => Boolean(find("#share .share-link") && find("#answers [data-entered]"));

  function refresh() {
    if (!figure || !entered) return;
    const hasResult = hasEnded() && !isStale(find("#answers"));
    if (!hasResult && awaited !== "run") wanted = awaited = null;
    const points = hasResult ? [...document.querySelectorAll("#sweep template")] : [];
    if (wanted !== null && hasResult && !points.length && awaited !== "sweep") fetchFor("sweep", "#sweep-button");
    const distance = (point) => Math.abs(point.dataset.alpha - wanted);
    const point = wanted === null ? undefined : points.toSorted((a, b) => distance(a) - distance(b))[0];
    if (point) awaited = null;

    const curve = isCurrent(parts.curve) || !live ? parts.curve : live;
    if (curve !== drawnCurve || (drawnPoint && !point)) {
      const open = figure.querySelector("details")?.open;
      figure.innerHTML = drawnCurve = curve ?? "";
      figure.querySelector("details")?.toggleAttribute("open", Boolean(open));
    }
    if (point !== drawnPoint) {
      const [cards, picture] = point?.content.cloneNode(true).children ?? [];
      dragged.replaceChildren(cards ?? "");
      if (picture) find("#bias")?.replaceChildren(...picture.children);
      drawnPoint = point;
    }
    find("#first-screen").toggleAttribute("data-dragged", Boolean(point));
    for (const [marked, holder] of [["#answers", "#answers"], ["#curve", "#curve"], ["#results", "#panels"]]) {
      find(marked).toggleAttribute("data-stale", isStale(find(holder)));
    }
    showStrength(point);
    window.canvasCharts.follow();
  }

  function showStrength(point) {
    const own = find("#bias")?.dataset.alpha;
    slider.disabled = own === undefined;
    if (wanted === null) Object.assign(slider, { step: 0.01, value: own ?? 0 });
    strength.value = own === undefined ? "" : `α = ${Number(wanted ?? own).toFixed(2)}`;
    let said = own === undefined ? "" : "Drag to steer more, or less.";
    if (wanted !== null) {
      const waiting = find(awaited === "run" ? "#answers .alert" : "#sweep :is(.alert, .caption)")?.textContent;
      said = point ? "" : (waiting ?? "The model is working…");
    }
    if (note.textContent !== said) note.textContent = said;
    note.nextElementSibling.hidden = wanted === null;
    note.nextElementSibling.textContent = `Back to ${Number(own).toFixed(2)}`;
  }

  function fetchFor(step, button) {
    awaited = step;
    find(button).click();
  }

  function drag() {
    wanted = Number(slider.value);
    // The sweep is of the run's question, so what has been typed since is run first.
    if (!find("#stop").disabled && !isStale(find("#answers"))) awaited = "run";
    else if (awaited !== "run" && (!hasEnded() || isStale(find("#answers")))) fetchFor("run", "#run");
    refresh();
  }

  // One request at a time, and always for the newest values.
  async function preview() {
    if (!entered || asking || isCurrent(parts.curve) || isCurrent(live)) return;
    const asked = (asking = entered);
    const { markup, busy } = (await server.preview(window.canvasTyped.values()).catch(() => null)) ?? {};
    asking = null;
    if (markup) live = markup;
    if (asked !== entered || busy) later(asked === entered ? RETRY_MS : PAUSE_MS);
    refresh();
  }

  function later(delay) {
    clearTimeout(timer);
    timer = setTimeout(() => document.hidden || preview(), delay);
  }

  function keep() {
    const fitting = [parts, { ...parts, panels: "" }].find((each) => JSON.stringify(each).length <= MOST_CHARACTERS);
    // If there is no room, an older result must not come back in its place.
    if (!window.canvasKept.write("ask-result", fitting ?? null)) window.canvasKept.write("ask-result", null);
  }

  window.canvasResult = {
    refresh,

    start(element, functions) {
      server = functions;
      [figure, slider, strength, note] = [".figure", "input", "output", ".hint"].map((each) => element.querySelector(each));
      dragged = Object.assign(document.createElement("div"), { id: "dragged" });
      find("#first-screen").append(dragged);
      slider.addEventListener("input", drag);
      for (const touch of ["pointerdown", "keydown"]) {
        slider.addEventListener(touch, ({ key }) => {
          if (key === "Tab") return;
          slider.step = 0.1; // the sweep's own
          if (find(":is(#answers, #sweep) .alert")) awaited = null;
        });
      }
      element.querySelector("button").addEventListener("click", () => {
        wanted = awaited = null;
        refresh();
        slider.focus();
      });
      for (const again of ["canvas:back", "visibilitychange"]) document.addEventListener(again, () => later(PAUSE_MS));
    },

    // Gives the parts in the order of `opening`, which stands in if none are kept, and then the kept result's JSON.
    restore(opening) {
      const names = Object.keys(opening);
      const kept = window.canvasKept.read("ask-result", (value) => names.every((name) => typeof value[name] === "string"));
      // A link that is about to run keeps the address for itself.
      const shown = { ...(kept ?? opening), ...(window.canvasLab.linkToOpen() && { share: "" }) };
      return [...names.map((name) => shown[name]), parsed(kept?.share).querySelector("a[download]")?.href.split(",")[1] ?? ""];
    },

    received(name, markup) {
      parts[name] = markup;
      if (name === "curve") live = "";
      // The other parts of the same update arrive within this task.
      if (name === "share" && markup) setTimeout(keep);
      refresh();
    },

    formChanged() {
      const now = JSON.stringify(window.canvasTyped.values());
      if (now === entered) return;
      entered = now;
      wanted = awaited = null;
      later(PAUSE_MS);
      refresh();
    },

    // The run brings its own curve.
    running: () => later(RETRY_MS),
  };
})();
