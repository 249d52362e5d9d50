// The tabs and the dashboards. The address decides what is shown, so a pasted one restores the page and its filters.
(() => {
  const TABS = ["ask", "conversation", "own", "audit", "how"];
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

  function saveBlob(name, blob) {
    const link = Object.assign(document.createElement("a"), { download: name });
    link.href = URL.createObjectURL(blob);
    link.click();
    URL.revokeObjectURL(link.href);
  }

  function start(element, server, plotlyPath) {
    const root = element.querySelector(".dashboard");
    const [head, body] = root.children;
    alone = !plotlyPath;
    const plotly = alone ? window.Plotly : new Promise((loaded, failed) => {
      const script = Object.assign(document.createElement("script"), { onload: () => loaded(window.Plotly), onerror: failed });
      script.src = `${window.gradio_config.root}/${plotlyPath}`;
      document.head.append(script);
    });
    // An upload's token is never in the address, so that a shared link does not share the upload.
    const request = () => ({ address: lastResults, upload: document.querySelector("[data-upload]")?.dataset.upload });
    let latest = 0;
    let typing = 0;

    async function draw() {
      const number = ++latest;
      lastResults = location.hash;
      root.setAttribute("aria-busy", "true");
      try {
        const page = JSON.parse(await server.draw(request()));
        if (number === latest) await show(page, () => number === latest);
      } catch (error) {
        console.error(error);
        if (number !== latest) return;
        body.innerHTML = '<p class="alert" role="alert">This page could not be drawn. Reload it to try again.</p>';
        root.setAttribute("aria-busy", "false");
      }
    }

    async function show(page, current) {
      const focused = head.contains(document.activeElement) ? document.activeElement : null;
      const before = head.querySelector(".filters")?.dataset.page;
      if (!(focused?.type === "search" && focused.value === (asked().get(focused.name) ?? ""))) {
        head.innerHTML = page.head;
        if (focused) head.querySelector(focused.id ? `#${focused.id}` : "[aria-current=page]")?.focus({ preventScroll: true });
      }
      for (const old of body.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(old);
      body.innerHTML = page.body;
      const charts = [...body.querySelectorAll("[data-figure]")];
      for (const chart of charts) chart.style.height = `${page.figures[chart.dataset.figure].layout.height ?? 320}px`;
      if (before !== head.querySelector(".filters").dataset.page) window.scrollTo(0, 0);
      body.querySelector("[data-reveal]")?.scrollIntoView({ block: "nearest" });

      // Those on the screen at once, and then the others one by one, so that the page answers meanwhile.
      const seen = (chart) => chart.getBoundingClientRect().top < innerHeight && chart.getBoundingClientRect().bottom > 0;
      const [now, later] = [charts.filter(seen), charts.filter((chart) => !seen(chart))];
      const Plotly = charts.length ? await plotly : null;
      const plot = (chart) => Plotly.newPlot(chart, { ...page.figures[chart.dataset.figure], config: { displayModeBar: false, responsive: true } });
      if (!current()) return;
      await Promise.all(now.map(plot));
      root.setAttribute("aria-busy", "false");
      for (const chart of later) {
        await nextFrame();
        if (current()) await plot(chart);
      }
    }

    function address() {
      const filters = head.querySelector(".filters");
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
    body.addEventListener("click", async ({ target }) => {
      const chart = target.closest("[data-download]")?.dataset.download;
      if (chart) save(`${chart}.csv`, await server.download({ ...request(), chart }));
    });

    dashboard = { draw };
    if (addressedTab() === "results") draw();
  }

  window.canvasResults = { follow, start, save, saveBlob };
})();
