// The live page's Plotly charts. Each is drawn when it comes into view, so the first screen never waits for Plotly.
(() => {
  let loading;
  const plotly = () => (loading ??= new Promise((loaded, lost) => {
    if (window.Plotly) return loaded(window.Plotly);
    const script = Object.assign(document.createElement("script"), { onload: () => loaded(window.Plotly), onerror: lost });
    script.src = `${window.gradio_config.root}/${document.querySelector("meta[name=plotly]").content}`;
    document.head.append(script);
  }));

  async function draw(chart) {
    const Plotly = await plotly().catch(() => (loading = null));
    if (!Plotly || !chart.dataset.plot || chart.querySelector(".js-plotly-plot")) return;
    const plot = chart.insertBefore(document.createElement("div"), chart.firstChild);
    await Plotly.newPlot(plot, { ...JSON.parse(chart.dataset.plot), config: { displayModeBar: false, responsive: true } });
    drawn.add(plot);
    if (!chart.matches(".token-map")) return;
    plot.on("plotly_hover", ({ points }) => point(points[0].y));
    plot.on("plotly_unhover", () => point(null));
  }

  const drawn = new Set();
  const inView = new IntersectionObserver((seen) => seen.filter((each) => each.isIntersecting).forEach(({ target }) => draw(target)));

  // Call it after markup has changed. Gradio reuses an element for the next chart, and empties it.
  function follow() {
    for (const plot of drawn) if (!plot.isConnected && drawn.delete(plot)) window.Plotly.purge(plot);
    inView.disconnect();
    for (const chart of document.querySelectorAll("[data-plot]")) inView.observe(chart);
  }

  // Marks a token and its row in every token map, or none.
  let pointed = null;
  function point(row) {
    if (row === pointed) return;
    pointed = row;
    document.querySelectorAll("#tokens .token").forEach((token, at) => token.classList.toggle("pointed", at === row));
    const color = getComputedStyle(document.body).getPropertyValue("--ink");
    const band = { name: "pointed", type: "rect", xref: "paper", x0: 0, x1: 1, y0: row - 0.5, y1: row + 0.5, line: { color, width: 2 } };
    for (const plot of [...drawn].filter((each) => each.closest(".token-map"))) {
      const others = (plot.layout.shapes ?? []).filter((shape) => shape.name !== band.name);
      window.Plotly.relayout(plot, { shapes: row === null ? others : [...others, band] });
    }
  }

  document.addEventListener("pointerover", ({ target }) => {
    if (target.matches?.("#tokens .token")) point([...target.parentNode.children].indexOf(target));
    else if (!target.closest?.(".token-map")) point(null);
  });
  document.addEventListener("canvas:back", follow);

  window.canvasCharts = { plotly, follow };
})();
