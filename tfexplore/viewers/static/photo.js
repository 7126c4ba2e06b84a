// Draws a step's image with its boxes, scaled to fit the parent element.
import { h } from "./dom.js";

function at([top, left, bottom, right]) {
  const percent = (share) => `${100 * share}%`;
  return { top: percent(top), left: percent(left), height: percent(bottom - top), width: percent(right - left) };
}

/** Returns the element. `crop` is a region to outline, and `dropped` has the ids of the boxes to mark as lost. */
export function photo({ src, size, boxes }, { crop = null, dropped = [], labelled = false } = {}) {
  const box = ({ id, box, label, colour }) => {
    const isDropped = dropped.includes(id);
    const text = isDropped ? `✕ ${label}` : label;
    const classes = ["tfx-box", isDropped && "dropped", box[1] > 0.75 && "rightmost"];
    return h("div", { class: classes, style: { ...at(box), "--colour": colour } }, labelled && text && h("span", {}, text));
  };
  return h("div", { class: "tfx-mount" },
    h("div", { class: ["tfx-photo", Math.max(...size) < 96 && "pixelated"], style: { "--ratio": size[0] / size[1] } },
      h("img", { src, alt: "", draggable: "false" }),
      crop && h("div", { class: "tfx-window", style: at(crop) }),
      boxes.map(box)));
}
