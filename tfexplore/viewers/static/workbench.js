// The workbench's row of tabs. The viewers are sibling widgets.
import { fill, h, tabs } from "./dom.js";
import { viewer } from "./kernel.js";

function render(kernel, el) {
  kernel.watch(["tabs"], ({ titles, chosen, notes }) => {
    const row = tabs(titles, chosen, (title) => kernel.send("show_tab", title));
    const note = ({ text, isWarning }) => (isWarning ? h("p", { class: "tfx-warning" }, text) : h("small", {}, text));
    fill(el, h("div", { class: "tfx-strip" }, row, notes.map(note)), kernel.banner);
  });
}

export default viewer(["tabs"], render);
