// A headline, a chart and a table. The viewers that compare runs, audits, models or model variants all use this.
import { button, dropdown, fill, h, tabs } from "./dom.js";
import { viewer } from "./kernel.js";
import { chartView } from "./chart.js";
import { headlineView, pagedTable } from "./charted.js";

function render(kernel, el) {
  const [headline, bar] = ["tfx-headline", "tfx-bar"].map((name) => h("div", { class: name }));
  const chart = chartView(kernel, ({ node }) => node && kernel.send("choose_node", node));
  fill(el, headline, kernel.banner, bar, chart, pagedTable(kernel, kernel.get("view").hasNodes && ((row) => kernel.send("choose_row", row))));
  kernel.watch(["headline"], (about) => fill(headline, headlineView(about)));
  kernel.watch(["view"], ({ charts, chart: chosenChart, menus, buttons = [], remark }) => fill(bar,
    tabs(Object.entries(charts), chosenChart, (kind) => kernel.send("choose_chart", kind)),
    menus.map(([name, action, choices, chosen]) => dropdown(name, choices, chosen, (value) => kernel.send(action, value))),
    buttons.map(([label, action]) => button(label, () => kernel.send(action))),
    remark && h("small", { class: "tfx-remark" }, remark),
    button("Export CSV", () => kernel.send("download"), { class: "tfx-end" })));
}

export default viewer(["headline", "view", "table"], render);
