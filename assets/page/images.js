// Saving any chart as an image. It is made from what the browser has drawn, so it needs no server.
(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const MARGIN = 14;
  const PNG_SCALE = 3;
  const pen = document.createElement("canvas").getContext("2d");

  function element(name, attributes, text = "") {
    const made = document.createElementNS(SVG, name);
    for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
    made.textContent = text;
    return made;
  }

  function wrapped(text, font, width) {
    pen.font = font;
    const lines = [];
    for (const word of text.split(/\s+/).filter(Boolean)) {
      const longer = `${lines.at(-1)} ${word}`;
      if (lines.length && pen.measureText(longer).width <= width) lines[lines.length - 1] = longer;
      else lines.push(word);
    }
    return lines;
  }

  // The curve of figures/markup/curve.py as a picture of its present size, like one of Plotly's layers.
  function layerOf(curve) {
    const svg = curve.querySelector("svg");
    const [outer, inner] = [curve, svg].map((each) => each.getBoundingClientRect());
    const layer = element("svg", { width: outer.width, height: outer.height });
    const copy = layer.appendChild(svg.cloneNode(true));
    const place = { x: inner.x - outer.x, y: inner.y - outer.y, width: inner.width, height: inner.height };
    for (const [name, value] of Object.entries(place)) copy.setAttribute(name, value);
    for (const passing of copy.querySelectorAll(".readout, polyline")) passing.remove();
    // In pixels, or the lines would stay thin when the picture is enlarged.
    for (const line of svg.querySelectorAll("polyline")) {
      const points = [...line.points].map((point) => point.matrixTransform(line.getScreenCTM()));
      const drawn = layer.appendChild(line.cloneNode());
      drawn.removeAttribute("vector-effect");
      drawn.setAttribute("points", points.map(({ x, y }) => [x - outer.x, y - outer.y]).join(" "));
    }
    return layer;
  }

  // On white whatever the theme, with the title above it and the source of its figures below.
  function picture(plot, title, source) {
    const layers = plot.matches(".curve") ? [layerOf(plot)] : [...plot.querySelectorAll("svg.main-svg")];
    const [width, height] = ["width", "height"].map((side) => Number(layers[0].getAttribute(side)));
    const root = element("svg", {});
    root.append(element("rect", { width: "100%", height: "100%", fill: "#fff" }));
    let y = MARGIN;
    const write = (text, font, step, fill) => {
      for (const line of wrapped(text, font, width)) {
        root.append(element("text", { x: MARGIN, y: (y += step) - 4, style: `font: ${font}`, fill }, line));
      }
    };
    write(title, "bold 16px sans-serif", 21, "#172033");
    const chart = root.appendChild(element("g", { transform: `translate(${MARGIN} ${y})` }));
    chart.append(...layers.flatMap((layer) => [...layer.cloneNode(true).children]));
    for (const passing of chart.querySelectorAll(".hoverlayer, .draglayer, .scrollbar")) passing.remove();
    // Or a line would stay thin when the picture is enlarged.
    for (const line of chart.querySelectorAll("path")) line.style.removeProperty("vector-effect");
    y += height;
    write(source, "11px sans-serif", 15, "#566175");
    root.setAttribute("width", width + 2 * MARGIN);
    root.setAttribute("height", y + MARGIN);
    // XML has no way to hold these.
    return new XMLSerializer().serializeToString(root).replace(/[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]/g, "\ufffd");
  }

  async function asPng(svg) {
    const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
    await image.decode();
    const size = { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height };
    const canvas = Object.assign(document.createElement("canvas"), size);
    canvas.getContext("2d").drawImage(image, 0, 0, size.width, size.height);
    return new Promise((done) => canvas.toBlob(done));
  }

  document.addEventListener("click", async ({ target }) => {
    const kind = target.closest?.("[data-image]")?.dataset.image;
    const frame = kind && target.closest(".framed, .chart");
    const plot = frame?.matches(".curve") ? frame : frame?.querySelector(".js-plotly-plot");
    if (!plot) return;
    const said = (selector) => frame.querySelector(selector)?.textContent ?? "";
    const source = [said(".kind"), said("figcaption span")].filter(Boolean).join(": ");
    const svg = picture(plot, said("h3") || (plot.querySelector("[role=img]")?.ariaLabel ?? ""), source);
    const blob = kind === "png" ? await asPng(svg) : new Blob([svg], { type: "image/svg+xml" });
    window.canvasResults.saveBlob(`${window.canvasResults.fileName(frame.closest("[id]"))}.${kind}`, blob);
  });

  // A framed chart comes with its buttons. The others are drawn anew for every answer.
  const BUTTONS = ["PNG", "SVG"]
    .map((kind) => `<button type="button" data-image="${kind.toLowerCase()}" aria-label="Save the chart as ${kind}">${kind}</button>`)
    .join("");
  let waiting = false;
  new MutationObserver(() => {
    if (waiting) return;
    waiting = true;
    setTimeout(() => {
      waiting = false;
      for (const chart of document.querySelectorAll(".chart:not(.framed *)")) {
        const [drawn, buttons] = [".js-plotly-plot, polyline", ".save-image"].map((each) => chart.querySelector(each));
        if (!drawn) buttons?.remove();
        else if (!buttons) chart.insertAdjacentHTML("beforeend", `<div class="save-image">${BUTTONS}</div>`);
      }
    }, 200);
  }).observe(document.documentElement, { childList: true, subtree: true });
})();
