// The graph viewer's side panel, which shows the search results and the details of the selection.
import { button, facts, h, notes, pager, warningList } from "./dom.js";

const TOOLTIPS = new Map(Object.entries({
  Parameters: "The number of values that are stored in weights and other variables",
  FLOPs: "Floating-point operations in one run. A multiply-add counts as two. Fewer usually means faster.",
  Signatures: "The named entry points of the model, each with its own inputs and outputs",
  Role: "What the node is used for, such as the model, the loss or the optimizer",
  Roles: "The number of nodes in each role, such as the model, the loss or the optimizer",
  Ops: "The number of nodes of each op type",
  Devices: "The number of nodes that are pinned to each device",
  Shape: "The shape of the node's output. A ? is a dynamic dimension.",
  "critical path": "The time spent on the slowest chain of dependent nodes. More threads cannot make this chain faster.",
  std: "The standard deviation of the finite values",
  zeros: "The number of values that are exactly zero",
}));

const explainedFacts = (rows) => facts(rows.map(([label, text]) => [label, text, TOOLTIPS.get(label)]));

function nodeLink(name, remark, onclick) {
  return button([h("span", {}, name), h("small", {}, remark)], onclick, { class: "tfx-link", disabled: !onclick });
}

export function hitList(hits, turnTo, select, functionTitles) {
  const hit = ([name, op, inFunction]) => nodeLink(name, inFunction ? `${op} in ${functionTitles.get(inFunction) ?? inFunction}` : op, () => select(name, inFunction));
  return [pager(hits, turnTo), h("div", { class: "tfx-hit-list" }, hits.rows.map(hit))];
}

function valueView({ text, warning, figures, histogram }) {
  const most = Math.max(...(histogram ?? []));
  const bar = (count) => h("i", { title: `Values in this bin: ${count}`, style: { height: count ? `${Math.max(2, (100 * count) / most)}%` : 0 } });
  return [
    warning && h("p", { class: "tfx-warning" }, `⚠ ${warning}`),
    histogram?.length > 0 && [h("small", {}, "Histogram, from min to max"), h("div", { class: "tfx-histogram" }, histogram.map(bar))],
    figures && explainedFacts(Object.entries(figures)),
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
  const traceButton = (way) => button(`Trace ${way}`, () => trace(tracing === way ? null : way), {
    "aria-pressed": `${tracing === way}`,
    title: way === "upstream" ? "Highlight the nodes that the selection depends on" : "Highlight the nodes that depend on the selection",
  });
  return [
    h("h3", {}, details.title),
    trace && h("div", { class: "tfx-row" }, traceButton("upstream"), traceButton("downstream")),
    details.changes && links("Changes", { shown: details.changes.map((change) => [...change, true]), count: details.changeCount }),
    explainedFacts(details.facts),
    notes(details.notes),
    probed && section("Output for this image", [
      warningList(probed.caveats),
      h("small", {}, probed.about),
      probed.maps && h("img", { class: "tfx-maps", src: probed.maps, alt: "Channel maps", title: "The first channels, each scaled to its own range. NaN and infinite values are red." }),
      probed.text && valueView(probed),
    ]),
    details.realValue && section("Dequantised values", valueView(details.realValue)),
    details.valueBefore && section("Before", valueView(details.valueBefore)),
    details.value && section(details.valueBefore ? "After" : details.realValue ? "Stored integers" : "Value", valueView(details.value)),
    details.weights?.length > 0 && section("Weights", details.weights.map(([name, shape]) => nodeLink(name, shape, () => select(name)))),
    details.functions?.length > 0 && section("Calls", details.functions.map((name) => nodeLink(name, "Open this function", () => stepInto(name)))),
    links("Inputs", details.inputs),
    links("Consumers", details.consumers),
    details.attrs?.length > 0 && section("Attributes", facts(details.attrs)),
  ];
}
