// Says when the server is out of reach or the login has ended, and carries on when that is over.
//
// Left alone, Gradio ignores an ended login. After any lost request it stops all events, also those that keep what is
// typed, leaves the cards as they are, and later reloads. So here a lost request becomes one that simply fails.
(() => {
  const RETRY_MS = 2000;
  const SILENCE_MS = 20000; // the server sends something on a stream every 15 s
  const REASONS = { lost: "The connection to the server was lost.", login: "Your login has ended." };
  const plainFetch = window.fetch.bind(window);
  const streams = new Set(); // what breaks off each open one
  let trouble = null; // a key of REASONS
  let outdated = false; // only a reload mends this page
  let checking = null;
  let retry, banner;

  const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

  function say(text, action, act) {
    if (banner?.firstChild.data === text) return;
    banner?.remove();
    banner = text ? made("p", { id: "connection", role: "alert", textContent: text }) : null;
    if (action) banner.append(" ", made("button", { type: "button", textContent: action, onclick: act }));
    if (banner) document.body.append(banner);
  }

  const reload = () => location.reload();

  async function look() {
    const get = (route) => plainFetch(`${window.gradio_config.root}/gradio_api/${route}`, { cache: "no-store", signal: AbortSignal.timeout(SILENCE_MS) });
    try {
      const [login, app] = await Promise.all([get("login_check"), get("app_id")]);
      if (login.status === 401) return "login";
      if (!login.ok || !app.ok) return "lost";
      if ((await app.json()).app_id !== window.gradio_config.app_id) outdated = true;
      return null;
    } catch {
      return "lost";
    }
  }

  function settle(found) {
    const before = trouble;
    const whole = window.canvasKept.isWhole();
    const text = whole ? "What you typed is kept." : "This browser could not keep what you typed, so copy it before you reload.";
    [trouble, checking] = [found, null];
    clearTimeout(retry);
    if (trouble) retry = setTimeout(check, RETRY_MS);
    if (trouble === "login") {
      say(`${REASONS.login} ${text}`, "Log in again", reload);
    } else if (trouble === "lost") {
      say(`${REASONS.lost} Trying again… ${text}`);
      for (const breakOff of streams) breakOff();
    } else if (outdated && !whole) {
      say(`The server is back, and the page has to be reloaded. ${text}`, "Reload", reload);
    } else if (outdated) {
      // Not at once: a browser also ends its streams when the visitor leaves for another page.
      retry = setTimeout(() => {
        window.canvasKept.write("reloaded", true);
        reload();
      }, RETRY_MS);
    } else if (before) {
      say(null);
      document.dispatchEvent(new Event("canvas:back"));
    }
  }

  const check = () => (checking ??= look().then(settle));

  // The messages of `source`. If it breaks off, they end as the server ends them when it stops.
  async function* messages(source) {
    let [rest, closed, silence, breakOff] = ["", false];
    try {
      const reader = (await source).body.pipeThrough(new TextDecoderStream()).getReader();
      streams.add((breakOff = () => reader.cancel().catch(() => {})));
      for (;;) {
        silence = setInterval(check, SILENCE_MS);
        const { value, done } = await reader.read();
        clearInterval(silence);
        if (done) break;
        const whole = (rest + value).split("\n\n");
        rest = whole.pop();
        for (const message of whole) {
          closed = /^data: \{"msg": ?"close_stream"/.test(message);
          yield `${message}\n\n`;
        }
      }
    } catch (error) {
      if (error.name === "AbortError") throw error;
    } finally {
      clearInterval(silence);
      streams.delete(breakOff);
    }
    if (closed) return;
    // The server may still be writing to the old stream, and would share this page's messages between the two.
    outdated = true;
    check();
    yield 'data: {"msg":"unexpected_error"}\n\ndata: {"msg":"close_stream"}\n\n';
  }

  function guarded(source) {
    const texts = messages(source);
    const pull = async (stream) => {
      const { value, done } = await texts.next();
      if (done) stream.close();
      else stream.enqueue(new TextEncoder().encode(value));
    };
    return new Response(new ReadableStream({ pull }));
  }

  async function watchedFetch(request, options) {
    const route = String(request.url ?? request).match(/\/gradio_api\/(queue\/data|queue\/join|run|component_server|upload)\b/)?.[1];
    const sent = plainFetch(request, options);
    if (!route) return sent;
    if (route === "queue/data") return guarded(sent);
    const response = await sent.catch(() => null);
    if (!response?.ok) await check();
    if (route === "upload" && !response?.ok) return window.canvasUploads.failed(options.body);
    // In the form of Gradio's refusal of a login, for which it shows no message of its own.
    return response ?? Response.json({ detail: { error: REASONS.lost } }, { status: 502 });
  }

  window.canvasConnection = {
    watch() {
      window.fetch = watchedFetch;
      window.addEventListener("offline", check);
      // A part of Gradio that could not be fetched is never asked for again.
      window.addEventListener("vite:preloadError", () => {
        outdated = true;
        check();
      });
      if (!window.canvasKept.read("reloaded", Boolean)) return;
      window.canvasKept.write("reloaded", false);
      say("The server is back, and the page was reloaded with what you had typed.", "OK", () => say(null));
    },

    // For the place of an answer that never came. `markup` says what is missing.
    alert(markup) {
      const reason = REASONS[trouble ?? (outdated && "lost")] ?? "The server refused the request, or stopped.";
      return `<p class="alert" role="alert">${markup} ${reason}</p>`;
    },
  };
})();
