// The workbench's row of tabs. The viewers are sibling widgets.
import { fill, h, tabs } from "./dom.js";
import { connect } from "./kernel.js";

function render({ model, el }) {
  const kernel = connect(model, el);
  kernel.watch(["tabs"], ({ titles, chosen, notes }) => {
    const row = tabs(titles.map((title) => [title, title]), chosen, (title) => kernel.send("show_tab", title));
    fill(el, h("div", { class: "tfx-strip" }, row, notes.map(({ text, isWarning }) => h(isWarning ? "p" : "small", { class: isWarning && "tfx-warning" }, text))), kernel.banner);
  });
}

export default { render };
