// The skew viewer. It shows the findings, one image in training and in serving, and a table of what each side does.
import { dropdown, fill, h, notes } from "./dom.js";
import { findingList } from "./charted.js";
import { viewer } from "./kernel.js";
import { photo } from "./photo.js";

function render(kernel, el) {
  const [bar, pictures] = ["tfx-bar", "tfx-pictures tfx-thirds"].map((name) => h("div", { class: name }));
  const row = ([rule, training, serving, differs]) => h("tr", { class: differs && "tfx-warning" }, [rule, training, serving].map((text) => h("td", {}, text)));
  const table = h("table", {}, h("thead", {}, h("tr", {}, ["Property", "Training", "Serving"].map((text) => h("th", {}, text)))), h("tbody", {}, kernel.get("properties").map(row)));
  fill(el, findingList(kernel, "", null, "No differences were found: the model receives the same input in serving as in training."), bar, kernel.banner, pictures,
    h("div", { class: "tfx-table" }, table, notes(kernel.get("notes"))));
  kernel.watch(["samples"], ({ choices, chosen }) => fill(bar,
    dropdown("Image", choices, chosen, (number) => kernel.send("choose_sample", Number(number)))));
  kernel.watch(["pictures"], (shown) => fill(pictures,
    shown.map(([title, picture]) => h("figure", {}, h("header", {}, title), photo(picture), h("figcaption", {}, picture.about)))));
}

export default viewer(["samples", "pictures", "properties"], render);
