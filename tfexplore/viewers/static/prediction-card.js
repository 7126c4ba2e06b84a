// Draws one image with its prediction and its truth. The gallery and the probe both use this.
import { h } from "./dom.js";
import { photo } from "./photo.js";

function scoreLine({ name, score, colour, isTrue }) {
  return h("div", { class: ["tfx-score", isTrue && "true"], style: { "--score": `${100 * score}%` }, title: name },
    colour && h("i", { style: { background: colour } }), h("span", {}, name), h("b", {}, `${Math.round(100 * score)}%`));
}

export function rankedClasses({ lines, truth, isWrong }) {
  return [
    lines.map(scoreLine),
    truth && h("div", { class: isWrong ? "tfx-wrong" : "tfx-right", title: truth }, isWrong ? `✕ True class: ${truth}` : "✓ Correct"),
  ];
}

export function predictionParts({ name, pictures, ...prediction }) {
  const picture = (each) => h("div", {}, photo(each, { labelled: true }), pictures.length > 1 && h("small", {}, each.about));
  return [
    h("div", { class: "tfx-thumbnails" }, pictures.map(picture)),
    h("small", { class: "tfx-image-name", title: name }, name),
    rankedClasses(prediction),
  ];
}
