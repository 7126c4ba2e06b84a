// The audit viewer. The stepper that opens on a click is a sibling widget.
import { fill, h, tabs } from "./dom.js";
import { viewer } from "./kernel.js";
import { chartView } from "./chart.js";
import { findingList, headlineView, pagedTable } from "./charted.js";

function render(kernel, el) {
  const [headline, charts] = ["tfx-headline", "tfx-strip"].map((name) => h("div", { class: name }));
  const open = (action) => (index) => {
    kernel.send(action, index);
    const arrival = new MutationObserver(() => {
      const stepper = el.parentElement.querySelector(".tfx-stepper");
      const picture = stepper?.querySelector(".tfx-problem:not(:empty)") ?? stepper?.querySelector(".tfx-after");
      if (!picture || el.hasAttribute("data-busy")) return;
      arrival.disconnect();
      picture.scrollIntoView({ behavior: "smooth", block: picture.matches(".tfx-problem") ? "start" : "nearest" });
    });
    arrival.observe(el.parentElement, { childList: true, subtree: true, attributeFilter: ["data-busy"] });
  };
  fill(el, headline, kernel.banner, findingList(kernel, "Show an example run in the stepper", open("open_finding")), charts, chartView(kernel), pagedTable(kernel, open("open_run")));
  kernel.watch(["headline"], (about) => fill(headline, headlineView(about)));
  kernel.watch(["view"], (view) => {
    fill(charts, tabs(Object.entries(view.charts), view.chart, (kind) => kernel.send("choose_chart", kind)), h("small", {}, "Click a run in the table to see its steps"));
  });
}

export default viewer(["headline", "view", "table"], render);
