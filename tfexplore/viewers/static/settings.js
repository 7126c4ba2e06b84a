// The stepper's Settings tab, which shows the editable constants beside the result before and after the edits.
import { button, h, notes, textField } from "./dom.js";
import { photo } from "./photo.js";

function settingRows(rows, edit) {
  const write = (number) => `${+number.toPrecision(6)}`;
  const parse = (text) => (text.trim() && Number.isFinite(Number(text)) ? Number(text) : text); // The kernel explains what is wrong with other text.
  return rows.map(({ id, step, name, value, was }, index) => [
    step !== rows[index - 1]?.step && h("h4", {}, step),
    h("label", { class: value !== was && "edited" }, h("span", {}, name, value !== was && h("small", {}, ` was ${write(was)}`)),
      textField({ inputmode: "decimal", value: write(value), "data-key": id }, (text) => edit({ [id]: parse(text) }))),
  ]);
}

function configText(text) {
  return h("div", { class: "tfx-config" }, button("Copy", () => navigator.clipboard.writeText(text)), h("pre", { tabindex: 0 }, text));
}

export function settingsView({ rows, pictures, effects, basis, inCode, configs }, edit) {
  const isEdited = inCode.length + configs.length > 0;
  if (!rows.length) return notes(["This pipeline has no constant that can be changed here."]);
  const figure = (picture, index) => h("figure", {},
    h("header", {}, ["Result with the original settings", "Result with your changes"][index]), photo(picture, { labelled: true }), h("figcaption", {}, picture.about));
  const cells = (tag, texts) => h("tr", {}, texts.map((text) => h(tag, {}, text)));
  return [
    h("div", { class: "tfx-setting-list", "data-key": "settings" }, settingRows(rows, edit)),
    h("div", { class: "tfx-effects" },
      h("p", { class: "tfx-working", role: "status" }, "Running the pipeline…"),
      h("div", { class: "tfx-pictures tfx-halves" }, pictures.map(figure), !isEdited && h("figure", { class: "tfx-blank" }, "Change a setting and press Enter to see its effect.")),
      effects.length > 0 && h("div", { class: "tfx-table" }, h("table", {}, cells("th", ["Measure", "Before", "After", "Change (95% confidence interval, in percentage points)"]), effects.map((effect) => cells("td", effect))), basis && notes([basis])),
      isEdited && h("div", { class: "tfx-table" }, h("h4", {}, "Changes to make in your training code"), notes(inCode), configs.map(configText))),
  ];
}
