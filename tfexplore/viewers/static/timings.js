// The timings viewer. Its chart is a sibling widget, which CSS puts between the controls and the table.
import { button, dropdown, fill, h, searchBox, tabs } from "./dom.js";
import { connect } from "./kernel.js";
import { headlineView, onChartClick, pagedTable } from "./charted.js";

function render({ model, el }) {
  const kernel = connect(model, el);
  const [headline, menus, charts] = ["tfx-headline", "tfx-row", "tfx-strip"].map((name) => h("div", { class: name }));
  const refine = (change) => {
    const { pattern, op, scope } = { ...kernel.get("view").filter, ...change };
    kernel.send("filter", pattern, op, scope);
  };
  const search = searchBox("Filter by name or pattern", (pattern) => refine({ pattern }));
  fill(el, headline, kernel.banner, h("div", { class: "tfx-bar" }, search, menus), charts, pagedTable(kernel));

  kernel.watch(["headline"], (about) => fill(headline, headlineView(about)));
  kernel.watch(["view", "choices"], ({ filter, chart, charts: titles, amount }, choices) => {
    const menu = (name, all) => {
      const values = [...new Set([...choices[name], filter[name]])].filter(Boolean);
      return dropdown(all, [["", all], ...values.map((value) => [value, value])], filter[name], (value) => refine({ [name]: value }));
    };
    if (document.activeElement !== search) search.value = filter.pattern;
    fill(menus, menu("op", "All op types"), menu("scope", "All scopes"),
      Object.values(filter).some(Boolean) && button("Clear", () => kernel.send("filter")));
    fill(charts, tabs(Object.entries(titles), chart, (kind) => kernel.send("choose_chart", kind)), h("small", {}, amount));
  });
  return onChartClick(el, ({ op }) => op && refine({ op }));
}

export default { render };
