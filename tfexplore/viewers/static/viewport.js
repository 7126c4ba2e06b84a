// Pans and zooms a drawing. Sizes are in the drawing's own units, which are pixels at scale 1.

const MIN_READABLE_SCALE = 0.72;
const MAX_FITTED_SCALE = 1.15;

export class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  drawing = null;
  wasDragged = false;
  #wanted = null; // The last call to show(). It is repeated when the element is resized.

  constructor(element) {
    this.element = element;
    element.addEventListener("pointerdown", (event) => this.#drag(event));
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => this.#wanted?.()).observe(element);
  }

  load(drawing) {
    this.drawing = drawing;
    this.element.replaceChildren(drawing);
    this.#apply();
  }

  /** Brings a part of the drawing into view, or all of it if `part` is null. Text stays readable unless `whole` is true. */
  show(part, whole = false) {
    this.#wanted = () => this.show(part, whole);
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width || !this.drawing) return;
    const frame = this.drawing.viewBox.baseVal;
    const area = part?.isConnected ? part.getBBox() : frame;
    const fitting = (box) => Math.min((width - 16) / box.width, (height - 16) / box.height, MAX_FITTED_SCALE);
    const target = fitting(frame) >= 0.9 ? frame : area;
    const fitted = Math.min(fitting(target), whole || target === frame ? MAX_FITTED_SCALE : 1);
    // If the target is too large to be readable, the user has to pan anyway, so only its width is fitted.
    const fittedToWidth = Math.max(MIN_READABLE_SCALE, Math.min(1, (width - 16) / target.width));
    this.scale = whole || fitted >= MIN_READABLE_SCALE ? fitted : fittedToWidth;
    this.x = width / 2 - (target.x - frame.x + target.width / 2) * this.scale;
    this.y = Math.max(8, (height - target.height * this.scale) / 2) - (target.y - frame.y) * this.scale;
    const overflow = frame.height * this.scale - height;
    if (overflow > 0) this.y = Math.min(8, Math.max(this.y, -overflow - 8)); // Avoid empty space above or below.
    this.#apply();
  }

  keepInView(part) {
    const [inner, outer] = [part, this.element].map((element) => element.getBoundingClientRect());
    const overhang = (start, end) => Math.max(0, outer[start] - inner[start] + 8) + Math.min(0, outer[end] - inner[end] - 8);
    this.pan(overhang("left", "right"), overhang("top", "bottom"));
  }

  pan(dx, dy) {
    this.#wanted = null;
    this.x += dx;
    this.y += dy;
    this.#apply();
  }

  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const scale = Math.min(4, Math.max(0.03, this.scale * factor));
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.pan((this.x - x) * growth, (this.y - y) * growth);
  }

  #apply() {
    this.drawing.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.scale})`;
  }

  #wheel(event) {
    if (!event.ctrlKey && document.activeElement !== this.element) return; // Let the notebook scroll instead.
    event.preventDefault();
    const { left, top } = this.element.getBoundingClientRect();
    this.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.005 : 0.0015)), event.clientX - left, event.clientY - top);
  }

  #drag(down) {
    if (down.button !== 0) return;
    let last = down;
    this.wasDragged = false;
    const dragging = new AbortController();
    const move = (event) => {
      this.wasDragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 4;
      if (!this.wasDragged) return;
      this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    };
    window.addEventListener("pointermove", move, { signal: dragging.signal });
    window.addEventListener("pointerup", () => dragging.abort(), { signal: dragging.signal });
  }
}
