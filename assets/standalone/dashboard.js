// Stands in for the server in a saved dashboard. canvas_core/exports/html.py has drawn every view beforehand.
(() => {
  const { views, parts } = JSON.parse(document.getElementById("views").textContent);
  const folded = (text) => text.normalize("NFKC").toLowerCase();
  const counted = (number) => number.toLocaleString("en");

  // A filter's choices depend on the filters before it. Of each, the default comes first.
  function viewAt(asked) {
    const narrowed = (found, at) => {
      if (found.length === 1) return found[0];
      const [name, preset] = found[0].filters[at];
      const having = (value) => found.filter((view) => view.filters[at][1] === value);
      const wanted = having(asked.get(name));
      return narrowed(wanted.length ? wanted : having(preset), at + 1);
    };
    return narrowed(views, 0);
  }

  function parsed(markup) {
    return Object.assign(document.createElement("template"), { innerHTML: markup });
  }

  // The list of questions has too many views to draw beforehand.
  function filtered(page, asked) {
    const [head, body] = [parsed(page.head), parsed(page.body)];
    const list = body.content.querySelector(".questions");
    if (!list) return page;
    const chosen = (name) => {
      const options = [...head.content.querySelector(`[name=${name}]`).options];
      const option = options.find((each) => each.value === asked.get(name)) ?? options[0];
      for (const each of options) each.toggleAttribute("selected", each === option);
      return option.value;
    };
    const [language, condition, outcome] = ["language", "condition", "outcome"].map(chosen);
    head.content.querySelector("[name=search]").setAttribute("value", asked.get("search") ?? "");
    const words = folded(asked.get("search") ?? "").split(/\s+/);
    // A row has every variant's answer, at a place of its own, and an outcome for each.
    const methods = head.content.querySelector("[name=method]");
    const nth = methods ? [...methods.options].map((each) => each.value).indexOf(chosen("method")) : 0;
    const method = list.dataset.methods.split(" ")[nth];
    const shown = [...list.dataset.shown.split(" "), method].map(Number);
    const all = [...list.children];
    for (const row of all) [...row.children].slice(1).forEach((reply, at) => shown.includes(at) || reply.remove());
    const found = all.filter((row) => {
      const text = folded([row.dataset.id, ...[...row.querySelectorAll("bdi")].map((each) => each.textContent)].join("\n"));
      return (
        ["all", row.dataset.language].includes(language) &&
        ["all", row.dataset.condition].includes(condition) &&
        row.dataset.outcome.split(" ").some((each) => [outcome, `${outcome}-${method}`].includes(each)) &&
        words.every((word) => text.includes(word))
      );
    });
    const size = Number(list.dataset.rows);
    const pages = Math.max(1, Math.ceil(found.length / size));
    const at = Math.min(Math.max(1, parseInt(asked.get("at")) || 1), pages);
    const link = (to, label) => {
      const address = new URLSearchParams(asked);
      address.set("at", to);
      return to < 1 || to > pages ? "<span></span>" : `<a href="#${address}">${label}</a>`;
    };
    list.replaceChildren(...found.slice((at - 1) * size, at * size));
    const place = found.length ? `Page ${counted(at)} of ${counted(pages)}` : "No question matches these filters.";
    body.content.querySelector(".paging").innerHTML = `${link(at - 1, "← Previous")}<span>${place}</span>${link(at + 1, "Next →")}`;
    const title = body.content.querySelector("#chart-questions h3");
    title.textContent = title.textContent.replace(/^\S+/, counted(found.length));
    return { ...page, head: head.innerHTML, body: body.innerHTML };
  }

  const filtersOf = (request) => new URLSearchParams(request.address.slice(1));
  window.canvasResults.start(document, {
    draw(request) {
      const view = viewAt(filtersOf(request));
      const figures = Object.fromEntries(Object.entries(view.figures).map(([key, at]) => [key, parts[at]]));
      const page = { head: parts[view.head], body: view.body.map((at) => parts[at]).join(""), figures };
      return JSON.stringify(filtered(page, filtersOf(request)));
    },
    download: (request) => parts[viewAt(filtersOf(request)).tables[request.chart]],
  });
})();
