// The parts of a viewer that has a headline, findings and a table.
import { button, fill, h, notes, pager, warningList } from "./dom.js";

const LONG_WORD = /\S{30}/; // Only a cell with such a word, like a node's name, may break inside a word.

export function headlineView({ about, cards, explanation, notes: remarks, warnings }) {
  const card = ([title, value, remark, tooltip]) => h("div", { class: "tfx-figure", title: tooltip || null },
    h("small", {}, title), h("b", {}, value), h("small", {}, remark));
  return [
    h("small", { class: "tfx-about" }, about),
    h("div", { class: "tfx-figures" }, cards.map(card), explanation && h("p", {}, explanation)),
    warningList(warnings),
    notes(remarks),
  ];
}

/** Returns a table that shows the "table" state. The optional `choose` is called with the id of a clicked row. */
export function pagedTable(kernel, choose) {
  const container = h("div", { class: "tfx-table" });
  kernel.watch(["table"], (table) => {
    const [sorted, ascending] = table.order;
    const heading = ([name, title, isNumber, tooltip]) => h("th", { class: isNumber && "number", "aria-sort": name === sorted && (ascending ? "ascending" : "descending") },
      button(title, () => kernel.send("sort_by", name), { title: tooltip || null }));
    const cell = (text, index) => h("td", { class: table.columns[index][2] ? "number" : LONG_WORD.test(text) && "long" }, text);
    const row = (cells, index) => {
      const onclick = () => choose(table.ids[index]);
      return h("tr", choose ? { class: "choosable", tabindex: 0, onclick, onkeydown: ({ key }) => key === "Enter" && onclick() } : {}, cells.map(cell));
    };
    fill(container, table.columns.length > 0 && [
      h("table", {}, h("thead", {}, h("tr", {}, table.columns.map(heading))), h("tbody", {}, table.rows.map(row))),
      pager(table, (page) => kernel.send("show_page", page)),
    ]);
  });
  return container;
}

/** Returns a list that shows the "findings" state. `choose` is called with the index of a clicked finding. */
export function findingList(kernel, hint, choose, emptyText = "No findings.") {
  const container = h("div", { class: "tfx-findings" });
  const view = ({ rule, amount, message, remedy, canOpen }, index) => {
    const parts = [h("b", { title: `Rule: ${rule}` }, amount), h("span", {}, message, h("small", {}, remedy))];
    return choose && canOpen ? button(parts, () => choose(index), { class: "tfx-finding", title: hint }) : h("div", { class: "tfx-finding" }, parts);
  };
  kernel.watch(["findings"], (findings) => fill(container, findings && (findings.length ? findings.map(view) : h("small", {}, emptyText))));
  return container;
}
