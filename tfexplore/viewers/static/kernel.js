// The line to a Viewer in the kernel: actions go out, state comes back.
import { fill, h } from "./dom.js";

const LARGEST_UPLOAD = 9_000_000; // the Jupyter server drops its connection at a 10 MiB message
const PAUSE = 400; // milliseconds without a change, after which the notebook gets a still picture to save
const GONE = "The kernel was restarted or stopped, so this is only the last picture. Run the cell again to bring it back to life.";

export function connect(model, el) {
  const banner = h("div", { class: "tfx-problem", role: "alert" });
  let waiting = 0;
  let isGone = false;
  const wait = (change) => {
    waiting = Math.max(0, waiting + change);
    el.toggleAttribute("data-busy", waiting > 0);
  };

  model.on("msg:custom", (message, buffers) => {
    if (message.done && message.done !== "keep_picture") wait(-1);
    if (message.download && waiting) save(message.download, new Blob(buffers, { type: message.type }));
  });

  const kernel = {
    banner,
    get: (piece) => model.get(piece),
    send(action, ...values) {
      if (isGone) return;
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
        announceDrawing(el);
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
  keepKeys(el);
  onPause(el, () => isGone || model.send({ action: "keep_picture", arguments: [] }));
  onKernelGone(model, () => {
    isGone = true;
    wait(-waiting);
    fill(banner, GONE);
  });
  return kernel;
}

/** JupyterLab takes plain keys for commands: "m" would turn the cell into Markdown. Saving and running still work. */
function keepKeys(el) {
  el.addEventListener("keydown", (event) => {
    const isCommand = event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter");
    if (!isCommand) event.stopPropagation();
  });
}

/** After this viewer, or one within it, was last drawn. */
function onPause(el, handle) {
  let timer;
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(handle, PAUSE);
  };
  // The first drawing is done before the element is on the page, and has a size.
  new ResizeObserver(() => {
    el.parentElement?.addEventListener("tfx-drawn", wait);
    announceDrawing(el);
  }).observe(el);
}

function announceDrawing(el) {
  el.dispatchEvent(new Event("tfx-drawn", { bubbles: true }));
}

function onKernelGone(model, handle) {
  model.on("comm:close", handle);
  model.widget_manager?.kernel?.statusChanged?.connect((_, status) => /restarting|dead/.test(status) && handle());
  model.widget_manager?.kernel?.disposed?.connect(handle);
}

/** Handlers by key, while the element or something in it other than a field has the focus. */
export function onKeys(element, handlers) {
  element.tabIndex = 0;
  element.addEventListener("keydown", (event) => {
    const handler = handlers[(event.shiftKey && event.key.length > 1 ? "Shift+" : "") + event.key];
    if (!handler || event.target.matches("input, select") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    handler();
  });
}

function save(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
