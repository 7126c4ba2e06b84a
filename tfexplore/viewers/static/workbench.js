// The workbench's row of tabs. The viewers are sibling widgets.
import { fill, h, tabs } from "./dom.js";
import { connect } from "./kernel.js";

function render({ model, el }) {
  const kernel = connect(model, el);
  kernel.watch(["tabs"], ({ titles, chosen, notes }) => {
    const row = tabs(titles.map((title) => [title, title]), chosen, (title) => kernel.send("show_tab", title));
    const note = ({ text, isWarning }) => (isWarning ? h("p", { class: "tfx-warning" }, text) : h("small", {}, text));
    fill(el, h("div", { class: "tfx-strip" }, row, notes.map(note)), kernel.banner);
  });
}

export default { render };
