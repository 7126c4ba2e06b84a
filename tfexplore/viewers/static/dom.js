// Helpers that build elements. Strings always become text nodes, so text from a user's file never becomes markup.

function build(element, properties, children) {
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach(([key, text]) => element.style.setProperty(key, text));
    else if (name === "class") element.classList.add(...[value].flat().filter(Boolean).flatMap((c) => c.split(" ")));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

let isReplacing = false; // Removing a field takes its focus away, which must not submit its half-typed text.
const CONTROLS = "button, select, input, [tabindex]";

function keyOf(element) {
  return `${element.tagName} ${element.dataset.key ?? element.ariaLabel ?? element.textContent}`;
}

/** Replaces an element's children. The focused control keeps the focus and any typed text, and a list with a data-key keeps its scroll position. */
export function fill(element, ...children) {
  const { activeElement } = document;
  const hadFocus = element !== activeElement && element.contains(activeElement);
  const scrolls = element.isConnected ? [...element.querySelectorAll("div[data-key]")].map((list) => [keyOf(list), list.scrollTop]) : [];
  isReplacing = true;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  isReplacing = false;
  const find = (selector, key) => [...element.querySelectorAll(selector)].find((each) => keyOf(each) === key);
  scrolls.forEach(([key, top]) => find("div[data-key]", key)?.scrollTo({ top }));
  if (hadFocus) {
    const replacement = find(CONTROLS, keyOf(activeElement));
    const neighbour = replacement?.parentElement.querySelector("button:enabled"); // The control may now be disabled, as "Next page" is on the last page.
    (replacement && !replacement.disabled ? replacement : neighbour ?? element.closest("[tabindex]"))?.focus({ preventScroll: true });
    if (replacement?.matches("input[type=text]")) keepTyping(activeElement, replacement);
  }
  return element;
}

function keepTyping(field, replacement) {
  const { value, defaultValue, selectionStart, selectionEnd } = field;
  if (value !== defaultValue) replacement.value = value;
  if (value === replacement.value) replacement.setSelectionRange(selectionStart, selectionEnd);
  else replacement.select();
}

/** Returns a text field that calls `onsubmit` with its changed text, when the user presses Enter or leaves it. */
export function textField(properties, onsubmit) {
  const submit = ({ target }) => {
    if (isReplacing || target.value === target.defaultValue) return;
    target.defaultValue = target.value;
    onsubmit(target.value);
  };
  return h("input", { type: "text", onblur: submit, onkeydown: (event) => event.key === "Enter" && submit(event), ...properties });
}

export function h(tag, properties, ...children) {
  return build(document.createElement(tag), properties, children);
}

export function svg(tag, properties, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

export function button(label, onclick, properties = {}) {
  return h("button", { type: "button", onclick, ...properties }, label);
}

/** Returns a menu. `choices` are [value, label] pairs. */
export function dropdown(label, choices, chosen, onchange) {
  const options = choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { "aria-label": label, title: label, onchange: (event) => onchange(event.target.value) }, options);
}

export function tabs(choices, chosen, onchoose) {
  const tab = ([value, text]) => button(text, () => onchoose(value), { role: "tab", "aria-selected": `${value === chosen}` });
  return h("div", { class: "tfx-tabs", role: "tablist" }, choices.map(tab));
}

/** Returns the parts of a text, with each number or shape in an element that is never broken across lines. */
function withWholeNumbers(text) {
  const parts = String(text).split(/((?<![\w/])[-−]?[\d?](?:[\d.×?]|,\d|e[-+]\d){1,24})/);
  return parts.map((part, index) => (index % 2 ? h("span", { class: "tfx-number" }, part) : part));
}

/** Returns a two-column list. Each row is [name, text] or [name, text, tooltip]. */
export function facts(rows) {
  const cells = ([name, text, tooltip]) => [h("small", { title: tooltip || null }, name), h("span", {}, withWholeNumbers(text))];
  return h("div", { class: "tfx-facts" }, rows.map(cells));
}

/** Returns a colour swatch for each [name, colour] pair. */
export function swatches(entries) {
  return entries.map(([name, colour]) => h("span", {}, h("i", { style: { background: colour } }), name));
}

export function notes(texts) {
  return (texts ?? []).map((text) => h("p", { class: "tfx-note" }, text));
}

export function warningList(texts) {
  return (texts ?? []).map((text) => h("p", { class: "tfx-warning" }, text));
}

export function pager({ page, size, count }, turnTo) {
  const last = Math.min(count, (page + 1) * size);
  const range = count ? `${(page * size + 1).toLocaleString("en")}–${last.toLocaleString("en")} of ${count.toLocaleString("en")}` : "No matches";
  return h("div", { class: "tfx-pager" }, range,
    count > size && button("‹", () => turnTo(page - 1), { disabled: page === 0, "aria-label": "Previous page" }),
    count > size && button("›", () => turnTo(page + 1), { disabled: last === count, "aria-label": "Next page" }));
}

export function searchBox(placeholder, onsearch) {
  let timer;
  const oninput = (event) => {
    clearTimeout(timer);
    timer = setTimeout(() => onsearch(event.target.value.trim()), 120);
  };
  return h("input", { type: "search", placeholder, "aria-label": placeholder, spellcheck: "false", oninput });
}

/** Returns a button that opens the file dialog. `onfile` is called with each file's name and content. */
export function uploader(label, properties, onfile) {
  const onchange = async ({ target }) => {
    for (const file of [...target.files]) await onfile(file.name, await file.arrayBuffer());
    target.value = "";
  };
  const input = h("input", { type: "file", hidden: true, onchange, ...properties });
  return h("span", {}, input, button(label, () => input.click()));
}
