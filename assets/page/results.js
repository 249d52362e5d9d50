// The tabs and the dashboards. The address decides what is shown, so a pasted one restores the page and its filters.
(() => {
  const TABS = ["ask", "conversation", "own", "audit", "how", "glossary"];
  const asked = () => new URLSearchParams(location.hash.slice(1));
  const tabButton = (name) => document.getElementById(`tab-${name}-button`);
  const nextFrame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  let dashboard = null;
  let lastResults = "#page=overview";
  let following = false;
  let alone = false; // in a saved file, which has the dashboards and no other tab

  function addressedTab() {
    if (alone) return "results";
    const page = asked().get("page") ?? "ask";
    return TABS.includes(page) ? page : "results";
  }

  function follow() {
    const tab = addressedTab();
    following = true;
    tabButton(tab)?.click();
    following = false;
    if (tab === "results") dashboard?.draw();
  }

  document.addEventListener("click", (event) => {
    const name = event.target.closest?.("#tabs button[id^=tab-]")?.id.split("-")[1];
    if (!name) return;
    // Charts that were drawn on a hidden tab have the wrong width.
    nextFrame().then(() => window.dispatchEvent(new Event("resize")));
    if (following || name === addressedTab()) return;
    location.hash = name === "results" ? lastResults : `page=${name}`;
  });
  window.addEventListener("hashchange", follow);

  function save(name, base64) {
    saveBlob(name, new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))]));
  }

  // `file` gives base64, or null for what is gone. Gradio gives undefined when the request itself fails.
  async function download(button, name, file, gone) {
    const place = button.closest("figcaption") ?? button;
    const base64 = await Promise.resolve().then(file).catch(() => undefined);
    place.parentNode?.querySelector(":scope > .not-saved")?.remove();
    if (base64) return save(name, base64);
    const textContent = base64 === null ? gone : "The server did not send the file. Check your connection, and try again.";
    place.after(Object.assign(document.createElement("p"), { className: "alert not-saved", role: "alert", textContent }));
  }

  // Such as everyday-2B_ko_curves, so that the same chart of two runs or languages gives two files.
  function fileName(frame) {
    const language = frame.closest(".dashboard")?.dataset.language;
    const parts = [frame.dataset.runs, language !== "all" && language, frame.id.replace(/^chart-/, "") || "chart"];
    return parts.filter(Boolean).join("_");
  }

  function saveBlob(name, blob) {
    const link = Object.assign(document.createElement("a"), { download: name });
    link.href = URL.createObjectURL(blob);
    link.click();
    URL.revokeObjectURL(link.href);
  }

  // A filter that is still wanted stays the same element, since it may have the caret or an open list.
  function updateHead(head, markup) {
    const [links, fresh] = Object.assign(document.createElement("div"), { innerHTML: markup }).children;
    const bar = head.querySelector(".filters");
    if (bar?.dataset.page !== fresh.dataset.page) return head.replaceChildren(links, fresh);
    head.firstElementChild.replaceWith(links);
    const shape = ({ lastChild: { name, options = [] } }) => JSON.stringify([name, ...[...options].map((each) => [each.value, each.text])]);
    const old = new Map([...bar.children].map((cell) => [shape(cell), cell]));
    const cells = [...fresh.children].map((cell) => {
      const kept = old.get(shape(cell));
      if (!kept) return cell;
      const control = kept.lastChild;
      if (control.type !== "search") control.value = cell.lastChild.value;
      // The box is ahead of the address while one types. It gives way only to an address that it did not write.
      else if (control.defaultValue !== (asked().get(control.name) ?? "")) control.value = control.defaultValue = cell.lastChild.value;
      return kept;
    });
    for (const cell of old.values()) if (!cells.includes(cell)) cell.remove();
    cells.forEach((cell, at) => cell.parentNode === bar || bar.insertBefore(cell, bar.children[at] ?? null));
  }

  function start(element, server) {
    const root = element.querySelector(".dashboard");
    const [head, body] = root.children;
    alone = !window.canvasCharts;
    const plotly = async () => (alone ? window.Plotly : window.canvasCharts.plotly());
    // The key to a browser's uploads is never in the address, so that a shared link does not share them.
    const request = () => ({ address: lastResults, upload: window.canvasUploads?.key(), study: window.canvasUploads?.study() });
    // What the charts on the screen were drawn from, which a download must be of too.
    let shown = {};
    let latest = 0;
    let typing = 0;
    let failed = false;

    async function draw() {
      const number = ++latest;
      failed = false;
      lastResults = location.hash;
      root.setAttribute("aria-busy", "true");
      try {
        const sent = request();
        plotly().catch(() => {}); // It loads while the server draws, and `show` reports a failure.
        // While the server reads large runs it draws the others, and is then asked for the whole page.
        for (const whole of [false, true]) {
          const page = JSON.parse(await server.draw({ ...sent, whole }));
          if (number !== latest) return;
          shown = { ...sent, study: null, ...page.shown };
          await show(page, () => number === latest);
          if (!page.partial || number !== latest) return;
        }
      } catch (error) {
        console.error(error);
        if (number !== latest) return;
        failed = true;
        body.innerHTML = '<p class="alert" role="alert">This page could not be drawn. If it does not come back, reload it.</p>';
        root.setAttribute("aria-busy", "false");
      }
    }

    async function show(page, current) {
      const focused = head.contains(document.activeElement) ? document.activeElement : null;
      const before = head.querySelector(".filters")?.dataset.page;
      updateHead(head, page.head);
      root.dataset.language = head.querySelector("#filter-language")?.value ?? "";
      if (focused && !focused.isConnected) {
        head.querySelector(focused.id ? `#${focused.id}` : "[aria-current=page]")?.focus({ preventScroll: true });
      }
      const old = new Map([...body.querySelectorAll(".js-plotly-plot")].map((chart) => [chart.dataset.figure, chart]));
      body.innerHTML = page.body;
      const charts = [...body.querySelectorAll("[data-figure]")];
      for (const chart of charts) chart.style.height = `${page.figures[chart.dataset.figure].layout.height ?? 320}px`;
      const samePage = before === head.querySelector(".filters").dataset.page;
      if (!samePage) window.scrollTo(0, 0);
      body.querySelector("[data-reveal]")?.scrollIntoView({ block: "nearest" });

      // Those on the screen at once, and then the others one by one, so that the page answers meanwhile.
      const seen = (chart) => chart.getBoundingClientRect().top < innerHeight && chart.getBoundingClientRect().bottom > 0;
      let [now, later] = [charts.filter(seen), charts.filter((chart) => !seen(chart))];
      const Plotly = charts.length || old.size ? await plotly() : null;
      const plot = (chart) => Plotly.react(chart, { ...page.figures[chart.dataset.figure], config: { displayModeBar: false, responsive: true } });
      // Changing a chart takes half as long as making one. Those off the screen are made anew, so that none is stale meanwhile.
      const reused = (chart) => {
        const kept = old.get(chart.dataset.figure);
        if (!kept) return chart;
        old.delete(chart.dataset.figure);
        Object.assign(kept, { ariaLabel: chart.ariaLabel }).style.height = chart.style.height;
        chart.replaceWith(kept);
        return kept;
      };
      if (current() && samePage) now = now.map(reused);
      if (current()) await Promise.all(now.map(plot));
      if (current()) root.setAttribute("aria-busy", "false");
      nextFrame().then(() => old.forEach((chart) => Plotly.purge(chart)));
      for (const chart of later) {
        await nextFrame();
        if (current() && chart.isConnected) await plot(chart);
      }
    }

    function address() {
      const filters = head.querySelector(".filters");
      for (const box of filters.querySelectorAll("[type=search]")) box.defaultValue = box.value;
      const values = [...filters.querySelectorAll("[name]")].filter((each) => each.value).map((each) => [each.name, each.value]);
      return `#${new URLSearchParams([["page", filters.dataset.page], ...values])}`;
    }

    head.addEventListener("change", ({ target }) => {
      if (target.type !== "search") location.hash = address();
    });
    head.addEventListener("input", ({ target }) => {
      if (target.type !== "search") return;
      clearTimeout(typing);
      // Not one step of the browser's history for each letter.
      typing = setTimeout(() => addressedTab() === "results" && location.replace(address()), 150);
    });
    // Or the last letters would bring back the page that a link has just left.
    root.addEventListener("click", ({ target }) => target.closest("a") && clearTimeout(typing));
    body.addEventListener("click", ({ target }) => {
      const button = target.closest("[data-download]");
      if (!button) return;
      const file = () => server.download({ ...shown, chart: button.dataset.download });
      download(button, `${fileName(button.closest(".framed"))}.csv`, file, "The server no longer has these figures. Reload the page.");
    });

    document.addEventListener("canvas:back", () => failed && addressedTab() === "results" && draw());

    dashboard = { draw };
    if (addressedTab() === "results") draw();
  }

  window.canvasResults = { follow, start, download, fileName, save, saveBlob };
})();
