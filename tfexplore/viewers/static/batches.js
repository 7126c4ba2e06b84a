// Real images from a PyDataset or a generator, below the findings about their values.
import { fill, h, notes } from "./dom.js";
import { findingList } from "./charted.js";
import { viewer } from "./kernel.js";
import { photo } from "./photo.js";

function render(kernel, el) {
  const figure = ([title, picture]) => h("figure", { title: picture.about }, photo(picture), h("figcaption", {}, title));
  fill(el, findingList(kernel, "", null), kernel.banner,
    h("div", { class: "tfx-gallery" }, h("div", { class: "tfx-cards" }, kernel.get("pictures").map(figure))),
    h("div", { class: "tfx-remarks" }, notes(kernel.get("notes"))));
}

export default viewer(["pictures", "notes"], render);
