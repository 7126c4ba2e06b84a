// The gallery of a model's predictions, and their confusion matrix.
import { button, dropdown, fill, h, pager, tabs } from "./dom.js";
import { viewer } from "./kernel.js";
import { chartView } from "./chart.js";
import { headlineView } from "./charted.js";
import { predictionParts } from "./prediction-card.js";

/** Returns the slider. It is created only once, so that it keeps the focus while the gallery changes. */
function thresholdSlider(initial, onchange) {
  const percent = (value) => `${Math.round(100 * value)}%`;
  const shown = h("b", {}, percent(initial));
  const slider = h("input", {
    type: "range", min: 0, max: 1, step: 0.05, value: initial, "aria-label": "Minimum score",
    oninput: ({ target }) => fill(shown, percent(target.value)),
    onchange: ({ target }) => onchange(Number(target.value)),
  });
  return h("label", { class: "tfx-threshold", title: "Hide the predictions that have a lower score. The metrics do not change." }, "Minimum score", slider, shown);
}

function render(kernel, el) {
  const [headline, menus, gallery] = ["tfx-headline", "tfx-row", "tfx-predictions-page"].map((name) => h("div", { class: name }));
  const { threshold, code } = kernel.get("controls");
  const codeView = code && h("details", { class: "tfx-code" }, h("summary", {}, "Show this preprocessing as NumPy code"), h("pre", {}, code));
  const slider = threshold !== null && thresholdSlider(threshold, (value) => kernel.send("set_threshold", value));
  fill(el, headline, kernel.banner,
    h("div", { class: "tfx-bar" }, menus, slider, button("Export CSV", () => kernel.send("download"), { class: "tfx-end" })),
    gallery, chartView(kernel));

  kernel.watch(["headline"], (about) => fill(headline, headlineView(about), codeView));
  kernel.watch(["controls"], ({ tabs: titles, tab, orders, order, classes, chosenClass }) => {
    gallery.hidden = tab !== "gallery";
    const chooseClass = (label) => kernel.send("filter_by_class", label === "" ? null : Number(label));
    fill(menus,
      tabs(titles, tab, (name) => kernel.send("show_tab", name)),
      tab === "gallery" && orders.length > 0 && dropdown("Order", orders, order, (name) => kernel.send("sort_by", name)),
      tab === "gallery" && classes.length > 0 && dropdown("Class", [["", "All classes"], ...classes], chosenClass ?? "", chooseClass));
  });
  kernel.watch(["gallery"], ({ cards, ...pages }) => {
    const card = (each) => button(predictionParts(each), () => kernel.send("open_sample", each.id), {
      class: ["tfx-prediction", each.isWrong && "wrong"], "data-key": `sample ${each.id}`, title: "Open this image in the probe",
    });
    const isWide = cards.some(({ pictures }) => pictures.length > 1 || pictures[0]?.boxes.length > 0);
    fill(gallery,
      h("div", { class: ["tfx-prediction-grid", isWide && "wide"] }, cards.map(card)),
      pager(pages, (page) => kernel.send("show_page", page)));
  });
}

export default viewer(["headline", "controls", "gallery"], render);
