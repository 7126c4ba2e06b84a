// The start page. The viewer that it opens is a sibling widget.
import { button, fill, h, pager, uploader } from "./dom.js";
import { viewer } from "./kernel.js";

function render(kernel, el) {
  const [files, chosen] = ["tfx-files", "tfx-row"].map((name) => h("div", { class: name }));
  const link = (text, ...message) => button(h("span", {}, text), () => kernel.send(...message), { class: "tfx-link" });
  const upload = uploader("Upload…", { multiple: true }, (name, content) => kernel.upload("upload", name, content));
  fill(el,
    h("div", { class: "tfx-choices" },
      h("section", {}, h("h3", {}, "Your files"), h("small", {}, "Choose a graph, a benchmark log or images, and then click Open."), files),
      h("section", {}, h("h3", {}, "Examples"), kernel.get("examples").map((title) => link(title, "open_example", title)))),
    h("div", { class: "tfx-bar" }, upload, chosen),
    kernel.banner);

  kernel.watch(["listing"], ({ folder, entries, ...pages }) => fill(files,
    pages.count > pages.size && pager(pages, (page) => kernel.send("browse", ".", page)),
    link("↑ Parent folder", "browse", ".."),
    link(`Choose the whole folder ${folder} (for a SavedModel or a data set)`, "choose", "."),
    entries.map(([isFile, name]) => (isFile ? link(name, "choose", name) : link(`${name}/`, "browse", name)))));
  kernel.watch(["chosen"], (names) => fill(chosen,
    names.map((name) => button(`${name} ×`, () => kernel.send("remove", name), { title: "Remove" })),
    button("Open", () => kernel.send("open_chosen"), { class: "tfx-primary", disabled: !names.length })));
}

export default viewer(["examples", "listing", "chosen"], render);
