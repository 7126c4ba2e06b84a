// The viewers of two runs and of many.
import { button, dropdown, fill, h, tabs } from "./dom.js";
import { connect } from "./kernel.js";
import { headlineView, pagedTable } from "./charted.js";

function render({ model, el }) {
  const kernel = connect(model, el);
  const [headline, bar] = ["tfx-headline", "tfx-bar"].map((name) => h("div", { class: name }));
  fill(el, headline, kernel.banner, bar, pagedTable(kernel));
  kernel.watch(["headline"], (about) => fill(headline, headlineView(about)));
  kernel.watch(["view"], ({ charts, chart, menus }) => fill(bar,
    tabs(Object.entries(charts), chart, (kind) => kernel.send("choose_chart", kind)),
    menus.map(([name, action, choices, chosen]) => dropdown(name, choices, chosen, (value) => kernel.send(action, value))),
    button("Export CSV", () => kernel.send("download"), { class: "tfx-end" })));
}

export default { render };
