// The timings viewer. One filter applies to its chart and its table.
import { button, dropdown, fill, h, searchBox, tabs } from "./dom.js";
import { viewer } from "./kernel.js";
import { chartView } from "./chart.js";
import { findingList, headlineView, pagedTable } from "./charted.js";

function render(kernel, el) {
  const [headline, menus, exports, charts] = ["tfx-headline", "tfx-row", "tfx-row tfx-end", "tfx-strip"].map((name) => h("div", { class: name }));
  const refine = (change) => {
    const { pattern, op, scope } = { ...kernel.get("view").filter, ...change };
    kernel.send("filter", pattern, op, scope);
  };
  const search = searchBox("Filter by name or pattern", (pattern) => refine({ pattern }));
  const plot = chartView(kernel, ({ node, ...change }) => (node ? kernel.send("choose_node", node) : refine(change)));
  fill(el, headline, kernel.banner, findingList(kernel, "Show these nodes", (index) => kernel.send("open_finding", index)),
    h("div", { class: "tfx-bar" }, search, menus, exports), charts, plot, pagedTable(kernel, (row) => kernel.send("choose_row", row)));

  kernel.watch(["headline"], (about) => fill(headline, headlineView(about)));
  kernel.watch(["view", "choices"], ({ filter, chart, charts: titles, amount }, choices) => {
    const menu = (name, all) => {
      const values = [...new Set([...choices[name], filter[name]])].filter(Boolean);
      return dropdown(all, [["", all], ...values.map((value) => [value, value])], filter[name], (value) => refine({ [name]: value }));
    };
    const tables = [["", "Main table"], ...choices.subgraphs.map((name) => [name, name])];
    search.hidden = !choices.op.length;
    if (document.activeElement !== search) search.value = filter.pattern;
    fill(menus, choices.runs.length > 0 && dropdown("Run", [...choices.runs.entries()], choices.run, (index) => kernel.send("show_run", Number(index))),
      choices.op.length > 0 && [menu("op", "All op types"), menu("scope", "All scopes")],
      choices.subgraphs.length > 0 && dropdown("Table", tables, choices.subgraph, (name) => kernel.send("show_subgraph", name)),
      Object.values(filter).some(Boolean) && button(`Clear ${filter.label || "filter"}`, () => kernel.send("filter"), { "aria-pressed": "true" }));
    fill(exports, button("Export CSV", () => kernel.send("download", "csv")),
      choices.hasStarts && button("Export trace", () => kernel.send("download", "trace"), { title: "Download a Chrome trace, which you can open in Perfetto" }));
    fill(charts, tabs(Object.entries(titles), chart, (kind) => kernel.send("choose_chart", kind)), h("small", {}, amount));
  });
}

export default viewer(["headline", "view", "choices", "table"], render);
