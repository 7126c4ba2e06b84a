// Draws a Plotly figure. A Plotly figure inside an Output widget is not displayed by Colab and some versions of VS Code.
import { fill, h } from "./dom.js";

const CHART_CONFIG = { displaylogo: false, showSendToCloud: false };

async function importPlotly(source) {
  // Plotly is imported as a CommonJS module, so that it does not register with the page's own module loader.
  const parts = ["const module = { exports: {} }, exports = module.exports, define = undefined;\n", source, "\nexport default module.exports;"];
  const url = URL.createObjectURL(new Blob(parts, { type: "text/javascript" }));
  const library = await import(url);
  URL.revokeObjectURL(url);
  return library.default;
}

/** Resolves to Plotly. The library has 5 MB, so the kernel sends it only if the page does not have it yet. */
function loadPlotly(kernel) {
  return globalThis.tfexplorePlotly ?? new Promise((resolve) => {
    kernel.onMessage(({ plotly }, [source] = []) => plotly && resolve((globalThis.tfexplorePlotly ??= importPlotly(source))));
    kernel.send("send_plotly");
  });
}

/** Returns an element that shows the "chart" state. `onclick` is called with the custom data of a clicked mark. */
export function chartView(kernel, onclick) {
  const [container, plot] = [h("div", { class: "tfx-chart" }), h("div")];
  let loading, Plotly;
  const draw = () => {
    const { figure, message } = kernel.get("chart") ?? {};
    if (!figure) return fill(container, message && h("p", {}, message));
    loading ??= loadPlotly(kernel).then((library) => ((Plotly = library), draw()));
    const style = { height: `${figure.layout.height}px` };
    // The static image is shown while the kernel is too busy to send the library, or if there is no kernel.
    if (!Plotly) return fill(container, h("div", { style }, kernel.get("chartImage") && h("img", { src: kernel.get("chartImage"), alt: "" })));
    if (!container.clientWidth) return;
    plot.style.height = style.height;
    fill(container, plot);
    Plotly.newPlot(plot, { ...structuredClone(figure), config: CHART_CONFIG });
    plot.on("plotly_click", ({ points: [{ customdata }] }) => customdata && onclick?.(customdata));
  };
  kernel.watch(["chart"], draw);
  kernel.watch(["chartImage"], () => Plotly || draw());
  let width = 0;
  new ResizeObserver(() => container.clientWidth !== width && ((width = container.clientWidth), draw())).observe(container);
  return container;
}
