// The stepper. It shows the branch diagram, the input and output of the current step, the filmstrip and the gallery.
import { button, dropdown, facts, fill, h, notes, swatches, tabs, textField, uploader } from "./dom.js";
import { findingList } from "./charted.js";
import { onKeys, viewer } from "./kernel.js";
import { photo } from "./photo.js";
import { rankedClasses } from "./prediction-card.js";
import { railroad } from "./railroad.js";
import { settingsView } from "./settings.js";

const MAX_LEGEND_ENTRIES = 6;

function droppedBy(step, before) {
  if (!before || !step.tracksBoxes) return [];
  return before.boxes.filter(({ id }) => !step.boxes.some((box) => box.id === id));
}

function boxCount({ hasBoxes, boxes }) {
  return hasBoxes ? ` · ${boxes.length} ${boxes.length === 1 ? "box" : "boxes"}` : "";
}

function stepFigure(role, title, step, options, cost) {
  return h("figure", { class: `tfx-${role.toLowerCase()}` },
    h("header", { title: `${role} ${title}` }, h("small", {}, role), title),
    photo(step, { labelled: true, ...options }),
    h("figcaption", {}, step.about + boxCount(step), cost && h("span", { title: "The time of this step, and its share of the time of an average run" }, ` · ${cost.time} (${cost.share})`)));
}

function slider({ name, value, low, high, isWhole, isPinned }, onpin) {
  const write = (number) => `${isWhole ? Math.round(number) : +Number(number).toPrecision(3)}`;
  const shown = h("b", {}, write(value));
  const input = h("input", {
    type: "range", min: low, max: high, step: isWhole ? 1 : "any", value, "aria-label": name, disabled: low === high,
    oninput: () => fill(shown, write(input.value)),
    onchange: () => onpin(Number(input.value)),
  });
  return h("label", { class: "tfx-dial" }, h("span", {}, name, isPinned && h("em", { title: "You set this value, so it is no longer random" }, " pinned")), shown, input, h("small", {}, write(low)), h("small", {}, write(high)));
}

function stage(steps, index, costs, pin) {
  const [step, before] = [steps[index], steps[index - 1]];
  const cost = costs?.[step.id];
  const dropped = droppedBy(step, before);
  const hasParameters = step.dials.length + step.params.length > 0;
  const lost = dropped.map(({ label, id }) => label || `box ${id}`).join(", ");
  return [
    before ? stepFigure("Before", step.title, before, { crop: step.window, dropped: dropped.map(({ id }) => id) }) : h("figure", { class: "tfx-blank" }, "The image on the right is the input, as the graph receives it."),
    stepFigure("After", step.title, step, {}, cost),
    h("aside", {},
      h("h4", {}, "Parameters"),
      step.isCallback ? h("small", {}, "Random values inside Python code cannot be shown.") : !hasParameters && h("small", {}, "This step has no random parameters to show."),
      step.dials.map((dial, number) => slider(dial, (value) => pin(number, value))),
      facts(step.params),
      lost && h("p", { class: "tfx-warning" }, `Boxes dropped: ${lost}`),
      step.legend.length > 0 && [h("h4", {}, "Tint"), h("div", { class: "tfx-legend" }, swatches(step.legend.slice(0, MAX_LEGEND_ENTRIES)), step.legend.length > MAX_LEGEND_ENTRIES && `and ${step.legend.length - MAX_LEGEND_ENTRIES} more`)],
      step.shares.length > 0 && [h("h4", {}, "This image in the mix"), facts(step.shares)],
      step.prediction && [h("h4", {}, "Prediction"), step.prediction.lines.length ? rankedClasses(step.prediction) : h("small", {}, "Nothing was detected.")],
      h("h4", {}, "Node"),
      h("code", {}, step.node)),
  ];
}

function topClass({ lines: [best], truth, isWrong }) {
  const mark = truth && (isWrong ? "✕ " : "✓ ");
  const parts = best ? [h("span", {}, mark, best.name), ` ${Math.round(100 * best.score)}%`] : "nothing";
  return h("div", { class: ["tfx-top-class", truth && (isWrong ? "tfx-wrong" : "tfx-right")], title: best?.name }, parts);
}

function filmstrip(steps, index, costs, goTo) {
  const frame = (step, number) => button([photo(step), h("span", {}, step.title), step.prediction && topClass(step.prediction), costs && h("small", {}, costs[step.id]?.time ?? "\u00a0")], () => goTo(number), {
    class: "tfx-frame", title: step.title, "aria-current": `${number === index}`,
  });
  return [
    button("‹", () => goTo(index - 1), { disabled: index === 0, "aria-label": "Previous step" }),
    h("div", { class: "tfx-frames" }, steps.map(frame)),
    button("›", () => goTo(index + 1), { disabled: index === steps.length - 1, "aria-label": "Next step" }),
  ];
}

function galleryView({ cards, count }, choose) {
  const word = ({ text, isSkipped }) => h(isSkipped ? "s" : "span", {}, text);
  const card = (path) => button(
    [photo(path), h("b", {}, path.chance), path.words.map(word), path.problem && h("span", { class: "tfx-warning" }, "stops with an error")],
    () => choose(path.picks), { class: "tfx-card", title: path.problem ?? "Step through this path" });
  return [`${cards.length}` !== count && notes([`These are the ${cards.length} most likely of ${count} paths.`]), h("div", { class: "tfx-cards" }, cards.map(card))];
}

function render(kernel, el) {
  const [bar, diagram, status, pictures, film, gallery, settings, remarks] = ["bar", "diagram", "strip", "pictures", "film", "gallery", "settings", "remarks"].map((name) => h("div", { class: `tfx-${name}` }));
  const stepping = h("div", { class: "tfx-stepping" }, diagram, status, pictures, film);
  const edited = h("div", { class: "tfx-row tfx-edited" }, "You changed some settings. All tabs show the changed pipeline.", button("Undo all changes", () => kernel.send("edit", null)));
  let tab = "steps";
  let index = 0;

  const steps = () => kernel.get("run")?.steps ?? [];
  const goTo = (number) => {
    if (!steps()[number]) return;
    index = number;
    stepping.focus({ preventScroll: true }); // The clicked element is about to be replaced.
    drawRun();
    kernel.send("go_to", number);
  };
  const showTab = (name) => {
    tab = name;
    kernel.send("show_tab", name);
    drawBar();
    drawTab();
  };

  function drawBar() {
    const [samples, run] = [kernel.get("samples"), kernel.get("run")];
    const isForced = run && (run.isPinned || Object.keys(run.forced).length > 0);
    fill(bar,
      tabs([["steps", "Steps"], ["paths", "All paths"], ["settings", "Settings"]], tab, showTab),
      dropdown("Image", samples.choices, samples.chosen, (number) => kernel.send("choose_sample", Number(number))),
      uploader("Upload…", { accept: "image/*" }, (name, content) => kernel.upload("upload", name, content)),
      h("label", {}, "Seed ", textField({ inputmode: "numeric", size: Math.max(6, (run?.seed.length ?? 0) + 1), value: run?.seed, "data-key": "seed" }, (seed) => kernel.send("reseed", seed))),
      button("Re-roll", () => kernel.send("reseed"), { class: "tfx-primary", title: "Run again with a new random seed" }),
      button("Step times", () => kernel.send("show_costs", !kernel.get("costs")), { title: "Time each step on this image", "aria-pressed": `${Boolean(kernel.get("costs"))}` }),
      run && run.predicts !== null && button("Predictions", () => kernel.send("show_predictions", !run.predicts), { title: "Show what the model predicts after each step", "aria-pressed": `${run.predicts}` }),
      isForced && button("Reset to random", () => kernel.send("release"), { title: "Stop forcing branches, and unpin all parameters" }));
    edited.hidden = !run?.isEdited;
  }

  function drawDiagram() {
    const run = kernel.get("run") ?? { picks: {}, forced: {} };
    const input = { title: "Input", id: steps()[0]?.id };
    fill(diagram, railroad([input, ...kernel.get("diagram")], diagram.clientWidth || 1000, {
      ran: run.isWhole === false ? run.steps.map((step) => step.id) : undefined,
      ...run,
      current: steps()[index]?.id,
      goTo: (id) => goTo(steps().findIndex((step) => step.id === id)),
      force: (picks, id) => kernel.send("force", picks, id ?? null),
      release: (id) => kernel.send("release", id),
    }));
  }

  function drawRun() {
    const run = kernel.get("run");
    drawDiagram();
    if (!run) {
      [status, pictures, film, remarks].forEach((part) => fill(part));
      return fill(status, !kernel.get("problem") && h("small", {}, "Starting TensorFlow to make the first run…"));
    }
    const scrolled = film.querySelector(".tfx-frames")?.scrollLeft ?? 0;
    fill(status, h("small", {}, "Each branch shows its probability. Click one to make the run take it."), h("small", {}, run.chance));
    fill(pictures, stage(run.steps, index, kernel.get("costs"), (dial, value) => kernel.send("pin", dial, value)));
    fill(film, filmstrip(run.steps, index, kernel.get("costs"), goTo));
    fill(remarks, notes(run.notes));
    const [frames, frame] = [".tfx-frames", "[aria-current=true]"].map((selector) => film.querySelector(selector));
    frames.scrollLeft = Math.min(frame.offsetLeft, Math.max(scrolled, frame.offsetLeft + frame.offsetWidth - frames.clientWidth));
  }

  /** Shows the chosen tab. If the image has no run, the tabs are hidden and the banner says why. */
  function drawTab() {
    const [run, paths, about] = ["run", "gallery", "settings"].map(kernel.get);
    const working = (text) => h("p", { class: "tfx-working" }, text);
    [stepping.hidden, gallery.hidden, settings.hidden] = ["steps", "paths", "settings"].map((each) => each !== tab || (!run && each !== "steps"));
    fill(gallery, paths ? galleryView(paths, (picks) => (showTab("steps"), kernel.send("take_path", picks))) : working("Running every path…"));
    fill(settings, about ? settingsView(about, (values) => kernel.send("edit", values)) : working("Reading the settings…"));
  }

  const stages = kernel.get("stages").map(([name, settings]) => h("span", { title: settings }, h("b", {}, name), " ", h("small", {}, settings)));
  const findings = findingList(kernel, "Show an example run", (number) => (showTab("steps"), kernel.send("open_finding", number)), "The checks on test images found no problems.");
  const checked = h("div", { class: "tfx-checked" });
  kernel.watch(["checked"], (parts) => fill(checked, parts?.length > 0 && h("small", {}, `Checked: ${parts.join("; ")}.`)));
  fill(el, findings, checked, bar, edited, kernel.banner, stepping, gallery, settings, stages.length > 0 && h("div", { class: "tfx-stages" }, h("small", {}, "tf.data stages"), stages), remarks);
  onKeys(stepping, { ArrowLeft: () => goTo(index - 1), ArrowRight: () => goTo(index + 1) });
  kernel.watch(["samples", "run", "costs"], drawBar);
  kernel.watch(["costs", "problem"], drawRun);
  kernel.watch(["run", "gallery", "settings", "problem"], drawTab); // After a problem, this restores a rejected value.
  kernel.watch(["run", "current"], (run, current) => {
    index = Math.max(0, Math.min(current ?? 0, steps().length - 1));
    drawRun();
  });
  let room = 0;
  new ResizeObserver(() => diagram.clientWidth !== room && ((room = diagram.clientWidth), drawRun())).observe(diagram);
}

export default viewer(["stages", "diagram", "samples"], render);
