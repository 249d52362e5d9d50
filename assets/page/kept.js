// What a visitor has entered, kept for this browser tab alone. It outlasts a reload, a restart and a new login.
(() => {
  const VERSION = 1;
  const SKIP = { __type__: "update" }; // Gradio's "leave it as it is"
  const unsaved = new Set();
  const restored = {}; // the fields of each part that `restore` has filled

  // By name too, so that the next person to log in here does not get the last one's text.
  const key = (part) => `canvas-lab:${location.pathname}:${window.gradio_config.username ?? ""}:${part}`;

  // Null for what is absent, damaged or of another version.
  function read(part, isValid) {
    try {
      const { version, value } = JSON.parse(sessionStorage.getItem(key(part)));
      return version === VERSION && isValid(value) ? value : null;
    } catch {
      return null;
    }
  }

  // Gives whether it was kept.
  function write(part, value) {
    try {
      sessionStorage.setItem(key(part), JSON.stringify({ version: VERSION, value }));
      unsaved.delete(part);
    } catch {
      // The storage is full, or the browser forbids it.
      unsaved.add(part);
    }
    return !unsaved.has(part);
  }

  // Whether a field, as ui/components.py describes it, can hold this value.
  function fits(field, value) {
    if (field.choices) return field.choices.includes(value);
    return typeof value === typeof field.default && !(field.range && (value < field.range[0] || value > field.range[1]));
  }

  function restore(part, fields) {
    restored[part] = fields;
    const values = read(part, Boolean) ?? {};
    return Object.entries(fields).map(([name, field]) => (fits(field, values[name]) ? values[name] : SKIP));
  }

  function save(part, values) {
    if (!restored[part]) return;
    const changed = Object.entries(restored[part]).flatMap(([name, field], at) => (values[at] === field.default ? [] : [[name, values[at]]]));
    write(part, Object.fromEntries(changed));
  }

  window.canvasKept = { SKIP, read, write, fits, restore, save, isWhole: () => !unsaved.size };
})();
