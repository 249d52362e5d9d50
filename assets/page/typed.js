// What a visitor has entered on the live page: which question it was meant for, and the way back when it is replaced.
(() => {
  const MOST_REPLACED = 20;
  let fields; // by name, as ui/live/typed.py describes them
  // An entry has its `value`, the `question` that it was meant for (empty if it came before any), and whether it was
  // `typed`. An example's text and the model's draft were not, and can be had again.
  let entries = {};
  let replaced = []; // steps, each with entries by name
  let opened; // the question's entry, if it is the example that the page opened on
  const unwritten = {}; // values that the form has still to be given

  const entry = (name) => entries[name] ?? { value: fields[name].default, question: "", typed: true };
  const question = () => entry("question").value.trim();
  const isBlank = (name, { value }) => value === fields[name].default || value.trim?.() === "";
  // Counterparts and the gold answer count for their own question only.
  const references = () => Object.keys(fields).filter((name) => fields[name].reference && !isBlank(name, entry(name)));
  const leftOut = () => references().filter((name) => !["", question()].includes(entry(name).question));

  // All that a run would use now.
  function values() {
    const unused = leftOut();
    return Object.fromEntries(Object.keys(fields).map((name) => [name, unused.includes(name) ? "" : entry(name).value]));
  }

  // What the visitor has set inside the fold and a run would use. What has a card of its own needs no mention.
  function inUse() {
    const now = values();
    const isFolded = (name) => !/^(question|corrections|rand|recommend|method:.*)$/.test(name);
    return Object.keys(fields).filter((name) => isFolded(name) && !isBlank(name, { value: now[name] }) && entry(name).typed);
  }

  function claim(names) {
    for (const name of names) entries[name] = { ...entry(name), question: question() };
  }

  // Gives what it takes to undo it, or null if nothing of the visitor's was written over.
  function write(next) {
    const changed = Object.keys(fields).filter((name) => name in next && next[name].value !== entry(name).value);
    const lost = changed.filter((name) => entry(name).typed && !isBlank(name, entry(name)));
    // A link's settings go again with its text.
    const step = Object.fromEntries(changed.filter((name) => lost.includes(name) || !fields[name].text).map((name) => [name, entry(name)]));
    for (const name of changed) unwritten[name] = next[name].value;
    Object.assign(entries, next);
    return lost.length ? step : null;
  }

  function notices() {
    const labels = (names) => names.map((name) => fields[name].label).join(", ");
    const notice = (text, action, label) => `<p class="notice" role="status">${text} <button type="button" data-do="${action}">${label}</button></p>`;
    const step = replaced.at(-1);
    const lost = Object.keys(step ?? {}).filter((name) => !isBlank(name, step[name]));
    return [
      leftOut().length && notice(`Kept but not used, as it was given for another question: ${labels(leftOut())}.`, "useHere", "Use for this question"),
      step && notice(`What you had entered was replaced in ${labels(lost)}.`, "putBack", "Put it back"),
      inUse().length && `<p class="in-use">Also in use: ${labels(inUse())}. <button type="button" data-do="showOptions">Change</button></p>`,
    ].filter(Boolean).join("");
  }

  // Keeps everything, and gives Gradio the values of the fields in `names`, the notices, and the names that a run must leave out.
  function updates(names) {
    if (!fields) return [];
    write(Object.fromEntries(leftOut().filter((name) => !entry(name).typed).map((name) => [name, { ...entry(name), value: "" }])));
    replaced = replaced.slice(-MOST_REPLACED);
    window.canvasKept.write("ask", Object.fromEntries(Object.entries(entries).filter(([name, { value }]) => value !== fields[name].default)));
    window.canvasKept.write("ask-replaced", replaced);
    const written = names.map((name) => unwritten[name] ?? window.canvasKept.SKIP);
    for (const name of names) delete unwritten[name];
    window.canvasResult.formChanged();
    return [...written, notices(), leftOut().join(" ")];
  }

  // Without what this server has no field for, such as a method that it does not offer.
  function usable(stored) {
    const isEntry = (name, each) => Object.hasOwn(fields, name) && window.canvasKept.fits(fields[name], each?.value) && typeof each.question === "string";
    return Object.fromEntries(Object.entries(stored ?? {}).filter(([name, each]) => isEntry(name, each)));
  }

  window.canvasTyped = {
    updates,
    values,
    value: (name) => entry(name).value,

    // Whether a run would use these values, which may be only some. The server calls an empty box null.
    holds(given) {
      const now = values();
      return Object.keys(fields).every((name) => !(name in given) || `${given[name] ?? fields[name].default}`.trim() === `${now[name]}`.trim());
    },

    // `example` has the texts to open on, if none are kept.
    restore(described, example) {
      fields = described;
      write(usable(window.canvasKept.read("ask", Boolean)));
      if (Object.keys(example).every((name) => isBlank(name, entry(name)))) {
        write(Object.fromEntries(Object.entries(example).map(([name, value]) => [name, { value, question: example.question, typed: false }])));
        opened = entry("question");
      }
      replaced = (window.canvasKept.read("ask-replaced", Array.isArray) ?? []).map(usable).filter((step) => Object.keys(step).length);
    },

    changed(name, given) {
      const value = given ?? fields?.[name].default;
      // Nobody chose the opening example, so what is typed beside it is for the first question that is run.
      if (fields && value !== entry(name).value) entries[name] = { value, question: entry("question") === opened ? "" : question(), typed: true };
    },

    enter(name, value) {
      write({ [name]: { value, question: question(), typed: true } });
    },

    // The one way for the server to write in the form, so that there is always a way back.
    fill(sent) {
      const { values, typed } = JSON.parse(sent);
      const meantFor = values.question?.trim() ?? question();
      const step = write(Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value, question: meantFor, typed }])));
      if (step) replaced.push(step);
    },

    run() {
      opened = null;
      claim(references().filter((name) => !entry(name).question));
      window.canvasResult.running();
    },

    showOptions() {
      document.querySelector("#options > button:not(.open)")?.click();
      document.querySelector("#options > button").focus({ preventScroll: true });
      requestAnimationFrame(() => document.getElementById("options").scrollIntoView());
    },

    useHere: () => claim(references()),

    putBack() {
      const step = write(replaced.pop() ?? {});
      // What has been typed in the meantime takes its turn after the older texts.
      if (step) replaced.unshift(step);
    },
  };
})();
