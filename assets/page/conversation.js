// The conversation tab's turns. They are kept in the browser alone, and only ever as the values of text boxes.
(() => {
  const TYPING_MS = 250;
  const PAUSE_MS = 1500; // typing that goes on after such a pause is a new step for Undo
  const MOST_STEPS = 50;
  let root, list, server, setup;
  let loaded = null; // the prepared conversation on show, and its turns, until they are edited
  let sent = null;
  let earlier = []; // for Undo
  let later = []; // for Redo
  let current = []; // the turns before the edit at hand
  let edited = null; // the box that is being typed in, and when it last was

  const boxes = () => [...list.querySelectorAll("textarea")];
  // Each turn as [content, language or null]. They alternate, from the user's.
  const turns = () => [...list.children].map((turn) => [turn.querySelector("textarea").value, turn.querySelector("select").value || null]);
  const spelled = () => JSON.stringify(turns());
  const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

  function drawTurn([content, language], index, all) {
    const [number, last, user] = [index + 1, index === all.length - 1, index % 2 === 0];
    const box = made("textarea", { value: content, dir: "auto", rows: 1, ariaLabel: last ? "Your message" : `Turn ${number}` });
    box.placeholder = !user ? "The model’s reply, in your words" : index ? "Go on, in any language" : "Write in any language, or load a conversation";
    const choice = made("select", { ariaLabel: `Language of turn ${number}` });
    choice.append(new Option("Language", ""), ...Object.entries(setup.languages).map(([code, name]) => new Option(name, code)));
    choice.value = Object.hasOwn(setup.languages, language) ? language : "";
    const remove = made("button", { type: "button", textContent: "×", ariaLabel: `Remove turn ${number}`, disabled: all.length === 1 });
    remove.title = "Remove this turn and the one that goes with it";
    remove.dataset.do = "remove";
    const turn = made("li", { className: user ? "by-user" : "by-model" });
    turn.append(made("span", { className: "speaker", textContent: user ? "You" : "Model" }), box, choice, remove);
    return turn;
  }

  function show(next) {
    list.replaceChildren(...next.map(drawTurn));
    for (const turn of list.children) detect(turn);
    refresh();
    list.scrollTop = list.scrollHeight;
    edited = null;
  }

  function remember() {
    // What was undone is not dropped: Undo reaches it again.
    earlier = [...earlier, ...later.splice(0), current].slice(-MOST_STEPS);
  }

  function change(next) {
    remember();
    show(next);
  }

  function edit(box) {
    if (edited?.box !== box || Date.now() - edited.at > PAUSE_MS) remember();
    edited = { box, at: Date.now() };
  }

  function step(from, to) {
    to.push(turns());
    show(from.pop());
  }

  function restore() {
    const isTurn = ([content, language]) => typeof content === "string" && (language === null || typeof language === "string");
    const isTurns = (all) => all.length % 2 === 1 && all.every(isTurn);
    const steps = window.canvasKept.read("turns-undone", (kept) => kept.earlier.every(isTurns) && kept.later.every(isTurns));
    if (steps) ({ earlier, later } = steps);
    show(window.canvasKept.read("turns", isTurns) ?? [["", null]]);
  }

  async function detect(turn) {
    const box = turn.querySelector("textarea");
    const text = box.value;
    const asked = text.trim() && text.length <= 2 * setup.characters;
    const { language } = (asked && (await server.detect({ text }).catch(() => null))) || {};
    if (box.value !== text) return;
    turn.dataset.detected = language ?? "";
    turn.querySelector("option").textContent = language ? `${setup.languages[language]} (detected)` : "Language";
    refresh();
  }

  function refresh() {
    const codes = [...list.children].map((turn) => turn.querySelector("select").value || turn.dataset.detected);
    const query = codes.findLast(Boolean);
    codes.forEach((code, index) => {
      list.children[index].querySelector("select").className = !code ? "other" : code === query ? "source" : "target";
    });
    const size = boxes().reduce((sum, box) => sum + [...box.value].length, 0);
    const note = root.querySelector("[data-size]");
    note.textContent = `${codes.length} of ${setup.turns} turns, ${size.toLocaleString("en")} of ${setup.characters.toLocaleString("en")} characters`;
    note.classList.toggle("over", codes.length > setup.turns || size > setup.characters);
    root.querySelector("[data-do=undo]").disabled = !earlier.length;
    root.querySelector("[data-do=redo]").disabled = !later.length;
    current = turns();
    window.canvasKept.write("turns", current);
    window.canvasKept.write("turns-undone", { earlier, later });
    // Replies to a conversation that has changed since cannot continue it.
    document.body.classList.toggle("replies-outdated", sent !== null && sent !== spelled());
  }

  function load(key) {
    const [context, query] = ["context", "query"].map((side) => setup.prepared[key][root.querySelector(`[data-side=${side}]`).value]);
    change([...context.slice(0, -1), query.at(-1)].map((content) => [content, null]));
    loaded = { key, turns: spelled() };
  }

  const actions = {
    add() {
      change([...turns(), ["", null], ["", null]]);
      boxes().at(-2).focus();
    },
    clear() {
      change([["", null]]);
      boxes()[0].focus();
    },
    undo: () => step(earlier, later),
    redo: () => step(later, earlier),
    remove(button) {
      const all = turns();
      const index = [...list.children].indexOf(button.closest("li"));
      // A message goes with its reply, and the last message with the reply before it.
      change(all.toSpliced(index === all.length - 1 ? index - 1 : index - (index % 2), 2));
      boxes().at(-1).focus();
    },
  };

  function start(element, functions, given) {
    [root, list, server, setup] = [element, element.querySelector(".turns"), functions, given];
    root.addEventListener("click", ({ target }) => {
      if (target.dataset.prepared) load(target.dataset.prepared);
      actions[target.dataset.do]?.(target);
    });
    root.addEventListener("input", ({ target }) => {
      if (target.dataset.side && loaded?.turns === spelled()) load(loaded.key);
      if (list.contains(target)) edit(target);
      if (target.matches("textarea")) {
        clearTimeout(target.typing);
        target.typing = setTimeout(detect, TYPING_MS, target.closest("li"));
      }
      refresh();
    });
    root.addEventListener("keydown", (event) => {
      // Enter also confirms a word in a Chinese or Japanese input method.
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target !== boxes().at(-1)) return;
      event.preventDefault();
      document.getElementById("reply").click();
    });
    document.addEventListener("canvas:back", () => [...list.children].forEach(detect));
    restore();
  }

  document.addEventListener("click", ({ target }) => {
    if (!target.matches?.("#replies .go-on") || sent !== spelled()) return;
    const reply = target.closest(".answer").querySelector(".answer-text").textContent;
    change([...turns(), [reply, null], ["", null]]);
    boxes().at(-1).focus();
  });

  function send() {
    sent = spelled();
    refresh();
    return sent;
  }

  // `shown` has the values of the replies' components. A run that failed or was replaced leaves the last ones kept.
  function keepReplies(shown) {
    if (/^<div data-replies="(done|stopped)"/.test(shown[0])) window.canvasKept.write("replies", { sent, shown });
  }

  function keptReplies(count) {
    const kept = window.canvasKept.read("replies", (each) => typeof each.sent === "string" && each.shown.length === count);
    if (!kept || sent !== null) return Array(count).fill(window.canvasKept.SKIP);
    sent = kept.sent;
    if (list) refresh();
    return kept.shown;
  }

  window.canvasConversation = { start, send, keepReplies, keptReplies };
})();
