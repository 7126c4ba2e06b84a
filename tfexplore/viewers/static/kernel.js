// The connection to a Viewer in the kernel. It sends actions and receives state.
import { fill, h } from "./dom.js";

const MAX_MESSAGE_BYTES = 9_000_000; // The Jupyter server closes the connection if a message reaches 10 MiB.
const PREVIEW_DELAY_MS = 400; // The static preview is updated after this long without a change.
const BACKGROUND_ACTIONS = ["update_preview", "send_plotly"]; // These do not make the viewer look busy.
const KERNEL_STOPPED = "The kernel was restarted or stopped, so this viewer no longer responds. To use it, run the notebook from its first cell.";

/** Returns a widget that calls `render` once the `required` pieces of state have arrived, which may be after it is displayed. */
export function viewer(required, render) {
  return {
    render({ model, el }) {
      const kernel = connect(model, el);
      let isRendered = false;
      fill(el, kernel.banner);
      kernel.watch(required, (...pieces) => {
        if (isRendered || pieces.some((piece) => piece == null)) return;
        isRendered = true;
        render(kernel, el);
      });
    },
  };
}

function connect(model, el) {
  const banner = h("div", { class: "tfx-problem", role: "alert" });
  let waiting = 0;
  let isStopped = false;
  const wait = (change) => {
    waiting = Math.max(0, waiting + change);
    el.toggleAttribute("data-busy", waiting > 0);
  };

  model.on("msg:custom", (message, buffers) => {
    if (message.done && !BACKGROUND_ACTIONS.includes(message.done)) wait(-1);
    if (message.download && waiting) save(el, message.download, new Blob(buffers, { type: message.type }));
  });

  const kernel = {
    banner,
    get: (piece) => model.get(piece),
    onMessage: (handle) => model.on("msg:custom", handle),
    send(action, ...values) {
      if (isStopped) return;
      const isBuffer = (value) => value instanceof ArrayBuffer;
      if (!BACKGROUND_ACTIONS.includes(action)) wait(1);
      model.send({ action, arguments: values.filter((value) => !isBuffer(value)) }, undefined, values.filter(isBuffer));
    },
    upload(action, name, content) {
      if (content.byteLength <= MAX_MESSAGE_BYTES) return kernel.send(action, name, content);
      for (let start = 0; start < content.byteLength; start += MAX_MESSAGE_BYTES) {
        kernel.send("receive_chunk", start, content.slice(start, start + MAX_MESSAGE_BYTES));
      }
      kernel.send("finish_upload", action, name);
    },
    /** Calls `draw` now, and once after each change to any of the pieces. */
    watch(pieces, draw) {
      let isScheduled = false;
      const run = () => {
        isScheduled = false;
        draw(...pieces.map(kernel.get));
        notifyRendered(el);
      };
      const changed = () => {
        if (!isScheduled) queueMicrotask(run);
        isScheduled = true;
      };
      pieces.forEach((piece) => model.on(`change:${piece}`, changed));
      run();
    },
  };
  kernel.watch(["problem"], (problem) => fill(banner, problem));
  el.classList.add("tfx-panel");
  captureKeys(el);
  onPause(el, () => kernel.send("update_preview"));
  onKernelStopped(model, () => {
    isStopped = true;
    wait(-waiting);
    fill(banner, KERNEL_STOPPED);
  });
  return kernel;
}

/** Keeps key presses from JupyterLab, where "m" would turn the cell into Markdown. The shortcuts to save and run still work. */
function captureKeys(el) {
  el.addEventListener("keydown", (event) => {
    const isCommand = event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter");
    if (!isCommand) event.stopPropagation();
  });
}

/** Calls `handle` shortly after this viewer, or a viewer inside it, has stopped changing. */
function onPause(el, handle) {
  let timer;
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(handle, PREVIEW_DELAY_MS);
  };
  // The element is first rendered before it is on the page. It gets a parent and a size only later.
  new ResizeObserver(() => {
    el.parentElement?.addEventListener("tfx-drawn", wait);
    notifyRendered(el);
  }).observe(el);
}

function notifyRendered(el) {
  el.dispatchEvent(new Event("tfx-drawn", { bubbles: true }));
}

function onKernelStopped(model, handle) {
  model.on("comm:close", handle);
  model.widget_manager?.kernel?.statusChanged?.connect((_, status) => /restarting|dead/.test(status) && handle());
  model.widget_manager?.kernel?.disposed?.connect(handle);
}

/** Registers handlers by key name. They apply while the focus is in the element, but not in an input field. */
export function onKeys(element, handlers) {
  element.tabIndex = 0;
  element.addEventListener("keydown", (event) => {
    const handler = handlers[(event.shiftKey && event.key.length > 1 ? "Shift+" : "") + event.key];
    if (!handler || event.target.matches("input, select") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    handler();
  });
}

function save(el, name, blob) {
  const href = URL.createObjectURL(blob);
  const link = el.appendChild(h("a", { href, download: name })); // VS Code saves a file only if the link is on the page.
  link.click();
  link.remove();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
