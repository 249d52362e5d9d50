// Every upload's way to the server, and the tab "Your own questions".
// The server has the studies; the browser has only the secret key to them.
(() => {
  const STORED = "canvas-uploads";
  const MS_BETWEEN_LOOKS = 700;
  const CUT_OFF = '<p class="notice" role="status" data-cut-off>The server does not answer, so this may be out of date. The study is kept, and goes on from here.</p>';
  const fresh = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

  // Each login name has its own, for people who share a browser.
  function key() {
    const name = `${STORED}:${window.gradio_config.username ?? ""}`;
    try {
      if (!/^[0-9a-f]{32}$/.test(localStorage.getItem(name))) localStorage.setItem(name, fresh);
      return localStorage.getItem(name);
    } catch {
      return fresh; // A browser that stores nothing has its studies until the page is reloaded.
    }
  }

  // Each tab of the browser stays with the study that it shows, through a reload too.
  let own = null;
  try {
    own = sessionStorage.getItem(STORED);
  } catch {}
  function keep(study) {
    own = study;
    try {
      study ? sessionStorage.setItem(STORED, study) : sessionStorage.removeItem(STORED);
    } catch {}
  }

  const withTimes = (markup) => markup.replace(/<time data-at="(\d+)">/g, (_, at) =>
    `<time>${new Date(Number(at)).toLocaleTimeString([], { hour: "numeric", minute: "2-digit" })}`);

  function start(element, props, server, trigger, watch) {
    let [latest, timer, markup, shown] = [0, 0, "", ""];
    // Through Gradio, which changes only what differs, so that a button stays under the pointer and keeps the focus.
    const show = (value) => (props.value = shown = value);
    // While the page loads, Gradio may put the empty value back.
    watch("value", () => show(shown));

    async function refresh(asked = {}) {
      const number = ++latest;
      clearTimeout(timer);
      if (asked.action === "open") keep(asked.study);
      const answer = await server.studies({ ...asked, key: key(), shown: own }).catch(() => undefined);
      if (number !== latest) return;
      if (!answer) {
        show(markup && CUT_OFF + markup);
        // A Stop that was pressed meanwhile is not lost. Nothing else is done late, behind the visitor's back.
        timer = setTimeout(refresh, 3 * MS_BETWEEN_LOOKS, asked.action === "stop" ? asked : {});
        return;
      }
      keep(answer.shown);
      const gone = markup && !answer.markup && asked.action !== "delete";
      markup = withTimes(answer.markup);
      show(gone ? '<p class="notice" role="status">Your study is no longer kept. Upload its file again.</p>' : markup);
      if (answer.unattended) trigger("submit", { key: key(), study: answer.unattended });
      if (answer.busy) timer = setTimeout(refresh, MS_BETWEEN_LOOKS);
    }

    element.addEventListener("click", ({ target }) => {
      const button = target.closest("button");
      const study = button?.closest("[data-study]")?.dataset.study;
      if (!study) return;
      const { do: action, archive } = button.dataset;
      if (!archive) {
        // The next study takes this one's place, and the second click of a double one must not reach it.
        button.closest("details")?.removeAttribute("open");
        return refresh({ action, study });
      }
      window.canvasResults.download(button, archive, () => server.archive({ key: key(), study }), "This run is no longer kept.");
    });
    // Another tab of this browser may have changed the studies, or their time may have run out.
    document.addEventListener("visibilitychange", () => document.hidden || refresh());
    window.canvasUploads.showNewest = () => {
      keep(null);
      refresh();
    };
    refresh();
  }

  const sending = new Map(); // by a file's name: what says that it did not arrive

  // Until a file is on the server, only the browser can say how it stands. `props` are those of the note under its button.
  function note(props, row, mostBytes) {
    function chosen(event) {
      const file = event.target.closest(row) && event.target.files?.[0];
      if (!file) return;
      const name = `<b>${Object.assign(document.createElement("bdi"), { textContent: file.name }).outerHTML}</b>`;
      const refusal = (why) => `<p class="alert" role="alert">${name} ${why}</p>`;
      if (file.size > mostBytes) {
        event.stopPropagation();
        props.value = refusal(`is larger than the ${mostBytes / 1e6} MB that the page takes. Shorten it, or use “canvas” on your own machine.`);
        return;
      }
      props.value = `<p class="caption" role="status">Sending ${name}…</p>`;
      sending.set(file.name, () => (props.value = refusal("did not arrive. Check your connection, and upload it again.")));
    }
    // In the capturing phase, which is before Gradio sees the file.
    document.addEventListener("change", chosen, true);
  }

  // Stands for the response to an upload that failed. It never comes, since Gradio would show it raw.
  function failed(form) {
    sending.get(form.get("files").name)?.();
    return new Promise(() => {});
  }

  window.canvasUploads = { note, failed, key, start, study: () => own };
})();
