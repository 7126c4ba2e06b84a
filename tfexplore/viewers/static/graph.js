// The graph viewer. The kernel computes the layout and the SVG. This script shows them and reports the user's actions.
import { button, dropdown, fill, h, notes, searchBox, swatches, uploader, warningList } from "./dom.js";
import { onKeys, viewer } from "./kernel.js";
import { Viewport } from "./viewport.js";
import { predictionParts } from "./prediction-card.js";
import { detailsView, hitList } from "./inspector.js";

const HELP = "Double-click or press Enter to open a box. Arrow keys move the selection, Shift+arrow keys pan, + and − zoom, 0 fits the graph to the view, Backspace goes up one level, and / searches.";

function centre(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}

/** Returns the nearest box in a direction, preferring boxes that are directly ahead. */
function neighbour(boxes, from, [dx, dy]) {
  if (!from) return boxes[0];
  const [x, y] = centre(from);
  const cost = (box) => {
    const [across, down] = centre(box).map((value, axis) => value - [x, y][axis]);
    const ahead = across * dx + down * dy;
    return ahead > 4 ? ahead + 2 * Math.abs(across * dy + down * dx) : Infinity;
  };
  return boxes.filter((box) => cost(box) < Infinity).sort((a, b) => cost(a) - cost(b))[0];
}

function probeControls({ choices, chosen }, preprocessing, kernel) {
  const images = [["", "Probe: no image"], ...choices.map(([index, name]) => [index, `Probe: ${name}`])];
  return [
    Object.assign(dropdown("Probe", images, chosen ?? "", (index) => kernel.send("probe_with", index ? Number(index) : null)), {
      title: "Choose an image to run through the model. Then select a node to see its output.",
    }),
    preprocessing && Object.assign(
      dropdown("Preprocessing", preprocessing.choices.map(([name, text]) => [name, `Preprocess: ${text}`]), preprocessing.chosen, (name) => kernel.send("preprocess_with", name)),
      { title: "How the pixels are scaled before the model runs" }),
    uploader("Upload image…", { accept: "image/*" }, (name, content) => kernel.upload("upload", name, content)),
    chosen !== null && button("Find the first NaN", () => kernel.send("find_first_nan")),
  ];
}

/** Returns the Inputs form. It is created only once, so that the text that the user has typed is kept. */
function inputForm({ inputs, canInfer }, kernel) {
  const form = h("div", { class: "tfx-inputs", hidden: true });
  const send = (action) => () => {
    const fields = [...form.querySelectorAll(`[data-action=${action}]`)];
    kernel.send(action, Object.fromEntries(fields.map(({ name, value }) => [name, value])));
  };
  const field = (name, action, what, placeholder) => h("input", {
    name, placeholder, "aria-label": `${what} of ${name}`, "data-action": action, onkeydown: ({ key }) => key === "Enter" && send(action)(),
  });
  const row = ({ name, about, takesSize, takesValue }) => [
    h("span", {}, name, " ", h("small", {}, about)),
    takesSize ? field(name, "infer_shapes", "Shape", "shape, such as 1, 224, 224, 3") : h("i"),
    takesValue ? field(name, "feed", "Value", "value, such as [0.6, 0.7]") : h("i"),
  ];
  return fill(form, inputs.map(row), h("i"),
    canInfer ? button("Infer shapes", send("infer_shapes"), { title: "Compute the shape of every tensor with TensorFlow. This takes a few seconds." }) : h("i"),
    inputs.some(({ takesValue }) => takesValue) && button("Use values in the probe", send("feed")));
}

function render(kernel, el) {
  const [options, crumbs, legend, hits, prediction, details] = ["tfx-row", "tfx-crumbs", "tfx-legend", "tfx-hits", "tfx-probe-prediction", "tfx-details"].map((name) => h("div", { class: name }));
  const canvas = h("div", { class: "tfx-canvas", role: "application", "aria-label": `Graph. ${HELP}` });
  const viewport = new Viewport(canvas);
  const search = searchBox("Search names and ops", (pattern) => kernel.send("search", pattern));
  const byKey = (key) => canvas.querySelector(`[data-key="${key}"]`);
  const picked = () => byKey(kernel.get("marks").picked);
  const select = (name, inFunction = kernel.get("controls").function) => kernel.send("select", name, inFunction || null);
  const stepInto = (name) => kernel.send("step_into", name || null);
  const form = inputForm(kernel.get("form"), kernel);
  const formSwitch = button("Inputs", () => formSwitch.setAttribute("aria-pressed", !form.toggleAttribute("hidden")), {
    title: "Set input shapes for shape inference, and input values for the probe", hidden: !form.querySelector("button"),
  });
  const zooming = h("div", { class: "tfx-zoom" },
    button("+", () => viewport.zoom(1.3), { "aria-label": "Zoom in" }),
    button("−", () => viewport.zoom(1 / 1.3), { "aria-label": "Zoom out" }),
    button("Fit", () => viewport.show(null, true), { title: "Fit the whole graph in the view" }));

  fill(el,
    h("div", { class: "tfx-bar" }, search, options, formSwitch, button("Export SVG", () => kernel.send("download"), { class: "tfx-end" })),
    form,
    kernel.banner,
    h("div", { class: "tfx-graph-body" },
      h("div", { class: "tfx-stage" }, h("div", { class: "tfx-strip" }, crumbs, h("small", { title: HELP }, "Double-click a box to open it")), canvas, zooming, legend),
      h("aside", {}, hits, prediction, details)));

  const keyAt = (event) => event.target.closest("[data-key]")?.dataset.key ?? null;
  canvas.addEventListener("click", (event) => viewport.wasDragged || kernel.send("pick", keyAt(event)));
  canvas.addEventListener("dblclick", (event) => keyAt(event) && kernel.send("toggle", keyAt(event)));
  search.addEventListener("keydown", (event) => event.key === "Enter" && kernel.send("select_first_hit", search.value.trim()));

  const arrows = Object.entries({ ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] });
  const move = (direction) => {
    const box = neighbour([...canvas.querySelectorAll(".box")], picked(), direction);
    if (!box) return;
    viewport.keepInView(box);
    kernel.send("pick", box.dataset.key);
  };
  onKeys(canvas, {
    ...Object.fromEntries(arrows.map(([key, direction]) => [key, () => move(direction)])),
    ...Object.fromEntries(arrows.map(([key, [dx, dy]]) => [`Shift+${key}`, () => viewport.pan(-80 * dx, -80 * dy)])),
    Enter: () => picked() && kernel.send("toggle", picked().dataset.key),
    Backspace: () => kernel.send("close_to", kernel.get("marks").crumbs.at(-2)?.[0] ?? "0"),
    Escape: () => kernel.send("pick", null),
    "+": () => viewport.zoom(1.3),
    "=": () => viewport.zoom(1.3),
    "-": () => viewport.zoom(1 / 1.3),
    0: () => viewport.show(null, true),
    "/": () => search.focus(),
  });

  kernel.watch(["picture"], (picture) => {
    viewport.load(new DOMParser().parseFromString(picture.svg, "image/svg+xml").documentElement);
    if (picture.focus) viewport.show(byKey(picture.focus));
    mark(kernel.get("marks"), kernel.get("controls"));
  });
  kernel.watch(["marks", "controls"], mark);

  function mark(marks, controls) {
    const isDim = (key) => Boolean(marks.lit) && !marks.lit.includes(key);
    for (const element of canvas.querySelectorAll("[data-key]")) {
      element.classList.toggle("picked", element.dataset.key === marks.picked);
      element.classList.toggle("dim", element.matches(".box") && isDim(element.dataset.key));
    }
    for (const link of canvas.querySelectorAll(".link")) {
      const ends = [link.dataset.source, link.dataset.target];
      link.classList.toggle("picked", ends.includes(marks.picked));
      link.classList.toggle("dim", ends.some(isDim));
    }
    fill(crumbs,
      controls.function && button(controls.graph, () => stepInto(null)),
      marks.crumbs.map(([key, label]) => button(label, () => kernel.send("close_to", key), { title: label })));
  }

  kernel.watch(["controls"], (controls) => {
    const functions = [["", "Top level"], ...controls.functions.map(([name, title]) => [name, `ƒ ${title}`])];
    const roleSwitch = ([role, shown]) => button(role, () => kernel.send("show_role", role, !shown), { class: "tfx-switch", "aria-pressed": `${shown}` });
    fill(options,
      dropdown("Colour", controls.colours.map((name) => [name, `Colour: ${name}`]), controls.colour, (name) => kernel.send("colour_by", name)),
      functions.length > 1 && dropdown("Function", functions, controls.function, stepInto),
      controls.probe && probeControls(controls.probe, controls.preprocessing, kernel),
      controls.roles.length > 0 && h("small", {}, "Show"),
      controls.roles.map(roleSwitch));
    fill(legend, swatches(controls.legend));
  });

  kernel.watch(["prediction", "marks"], (found, marks) => {
    // While a node is selected, its details need the room, so only the top class is kept.
    const card = found && (marks.picked ? { ...found.card, pictures: [], lines: found.card.lines.slice(0, 1) } : found.card);
    fill(prediction, found && [h("h4", {}, card.lines.length ? "Prediction" : "Probe image"), predictionParts(card), warningList(found.warnings), !marks.picked && notes(found.notes)]);
  });

  kernel.watch(["hits"], (found) => {
    fill(hits, found && hitList(found, (page) => kernel.send("search", search.value.trim(), page), select, new Map(kernel.get("controls").functions)));
  });

  kernel.watch(["details", "marks"], (about, marks) => {
    const trace = marks.picked && ((way) => kernel.send("trace", way));
    if (details.firstChild?.textContent !== about.title) details.scrollTop = 0;
    fill(details, detailsView(about, { select, stepInto, tracing: marks.tracing, trace }));
  });
}

export default viewer(["picture", "controls", "form", "marks", "details"], render);
