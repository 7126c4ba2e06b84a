// The line to a Viewer in the kernel: actions go out, state comes back.
import { fill, h } from "./dom.js";

const LARGEST_UPLOAD = 9_000_000; // the Jupyter server drops its connection at a 10 MiB message

export function connect(model, el) {
  const banner = h("div", { class: "tfx-problem", role: "alert" });
  let waiting = 0;
  const wait = (change) => {
    waiting = Math.max(0, waiting + change);
    el.toggleAttribute("data-busy", waiting > 0);
  };

  model.on("msg:custom", (message, buffers) => {
    if (message.done) wait(-1);
    if (message.download && waiting) save(message.download, new Blob(buffers, { type: message.type }));
  });

  const kernel = {
    banner,
    get: (piece) => model.get(piece),
    send(action, ...values) {
      const isBuffer = (value) => value instanceof ArrayBuffer;
      wait(1);
      model.send({ action, arguments: values.filter((value) => !isBuffer(value)) }, undefined, values.filter(isBuffer));
    },
    upload(action, name, content) {
      if (content.byteLength <= LARGEST_UPLOAD) return kernel.send(action, name, content);
      for (let start = 0; start < content.byteLength; start += LARGEST_UPLOAD) {
        kernel.send("receive_part", start, content.slice(start, start + LARGEST_UPLOAD));
      }
      kernel.send("finish_parts", action, name);
    },
    /** Calls `draw` now, and once after each change to any of the pieces. */
    watch(pieces, draw) {
      let due = false;
      const run = () => {
        due = false;
        draw(...pieces.map(kernel.get));
      };
      const changed = () => {
        if (!due) queueMicrotask(run);
        due = true;
      };
      pieces.forEach((piece) => model.on(`change:${piece}`, changed));
      run();
    },
  };
  kernel.watch(["problem"], (problem) => fill(banner, problem));
  el.classList.add("tfx-panel");
  return kernel;
}

/** Gives an element the keyboard while it has focus. JupyterLab would otherwise move between cells. */
export function onKeys(element, handlers) {
  element.tabIndex = 0;
  element.dataset.lmSuppressShortcuts = "true";
  element.addEventListener("keydown", (event) => {
    const handler = handlers[(event.shiftKey && event.key.length > 1 ? "Shift+" : "") + event.key];
    if (!handler || event.target.matches("input, select") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    handler();
  });
}

function save(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
