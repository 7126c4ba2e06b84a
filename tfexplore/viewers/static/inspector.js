// The graph viewer's side panel: search hits, and the details of the selection.
import { button, facts, h, notes, pager } from "./dom.js";

function nodeLink(name, remark, onclick) {
  return button([h("span", {}, name), h("small", {}, remark)], onclick, { class: "tfx-link", disabled: !onclick });
}

export function hitList(hits, turnTo, select) {
  const hit = ([name, op, inFunction]) => nodeLink(name, inFunction ? `${op} in ${inFunction}` : op, () => select(name, inFunction));
  return [pager(hits, turnTo), h("div", { class: "tfx-hit-list" }, hits.rows.map(hit))];
}

function valueView({ text, warning, figures, histogram }) {
  const most = Math.max(...(histogram ?? []));
  const bar = (count) => h("i", { title: count, style: { height: count ? `${Math.max(2, (100 * count) / most)}%` : 0 } });
  return [
    warning && h("p", { class: "tfx-warning" }, `⚠ ${warning}`),
    histogram?.length > 0 && h("div", { class: "tfx-histogram" }, histogram.map(bar)),
    figures && facts(Object.entries(figures)),
    h("pre", { class: "tfx-value" }, text),
  ];
}

export function detailsView(details, { select, stepInto, tracing, trace }) {
  const { probed } = details;
  const section = (title, content) => [h("h4", {}, title), content];
  const links = (title, { shown, count } = { count: 0 }) => count > 0 && section(`${title} (${count})`, [
    shown.map(([name, remark, exists]) => nodeLink(name, remark, exists ? () => select(name) : undefined)),
    count > shown.length && h("small", {}, `and ${count - shown.length} more`),
  ]);
  const traceButton = (way) => button(`Trace ${way}`, () => trace(tracing === way ? null : way), { "aria-pressed": `${tracing === way}` });
  return [
    h("h3", {}, details.title),
    trace && h("div", { class: "tfx-row" }, traceButton("upstream"), traceButton("downstream")),
    details.changes && links("Changes", { shown: details.changes.map((change) => [...change, true]), count: details.changeCount }),
    facts(details.facts),
    notes(details.notes),
    probed && section("On the image", [probed.caveats?.map((text) => h("p", { class: "tfx-warning" }, text)), h("small", {}, probed.about), probed.maps && h("img", { class: "tfx-maps", src: probed.maps, alt: "Channel maps" }), probed.text && valueView(probed)]),
    details.realValue && section("Real values", valueView(details.realValue)),
    details.value && section(details.realValue ? "As stored" : "Value", valueView(details.value)),
    details.functions?.length > 0 && section("Calls", details.functions.map((name) => nodeLink(name, "step into", () => stepInto(name)))),
    links("Inputs", details.inputs),
    links("Consumers", details.consumers),
    details.attrs?.length > 0 && section("Attributes", facts(details.attrs)),
  ];
}
