// A headline, a chart and a table. The viewers that compare runs, audits, models or model variants all use this.
import { button, dropdown, fill, h, tabs } from "./dom.js";
import { connect } from "./kernel.js";
import { headlineView, onChartClick, pagedTable } from "./charted.js";

function render({ model, el }) {
  const kernel = connect(model, el);
  const [headline, bar] = ["tfx-headline", "tfx-bar"].map((name) => h("div", { class: name }));
  fill(el, headline, kernel.banner, bar, pagedTable(kernel, kernel.get("view").hasNodes && ((row) => kernel.send("choose_row", row))));
  kernel.watch(["headline"], (about) => fill(headline, headlineView(about)));
  kernel.watch(["view"], ({ charts, chart, menus, buttons = [] }) => fill(bar,
    tabs(Object.entries(charts), chart, (kind) => kernel.send("choose_chart", kind)),
    menus.map(([name, action, choices, chosen]) => dropdown(name, choices, chosen, (value) => kernel.send(action, value))),
    buttons.map(([label, action]) => button(label, () => kernel.send(action))),
    button("Export CSV", () => kernel.send("download"), { class: "tfx-end" })));
  return onChartClick(el, ({ node }) => node && kernel.send("choose_node", node));
}

export default { render };
