// Draws a pipeline's branches as a railroad diagram. Each piece has a width, an extent above and below the rail
// that runs through it, and a function that draws it at a point on that rail.
import { svg } from "./dom.js";

const GAP = 16;
const BEND = 22;
const STEP = 11; // half the height of a step
const CHIP = 8;
const ruler = document.createElement("canvas").getContext("2d");

function textWidth(text, size) {
  ruler.font = `${size}px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

function rail(d, lit) {
  return svg("path", { d, class: ["rail", lit && "lit"] });
}

function clickable(properties, label, onclick, ...children) {
  const onkeydown = (event) => (event.key === "Enter" || event.key === " ") && (event.preventDefault(), onclick());
  return svg("g", { ...properties, role: "button", tabindex: 0, "aria-label": label, onclick, onkeydown }, svg("title", {}, label), children);
}

function pill(x, y, width, half, radius, text) {
  return [svg("rect", { x, y: y - half, width, height: 2 * half, rx: radius }), svg("text", { x: x + width / 2, y: y + 4 }, text)];
}

function stepPiece({ title, id }, lineage, isOnPath, scene) {
  const lit = isOnPath && (scene.ran?.includes(id) ?? true);
  const width = textWidth(title, 12) + 18;
  const onclick = () => (lit || !Object.keys(lineage).length ? scene.goTo(id) : scene.force(lineage, id));
  const properties = { class: ["stop", lit && "lit", lit && id === scene.current && "current"] };
  return { width, up: STEP, down: STEP, draw: (x, y) => clickable(properties, title, onclick, pill(x, y, width, STEP, 5, title)) };
}

function sequence(pieces, lit, gap = GAP) {
  const width = Math.max(0, pieces.reduce((sum, piece) => sum + piece.width + gap, -gap));
  const draw = (x, y) => pieces.map((piece, index) => {
    const start = x;
    x += piece.width + gap;
    return [index > 0 && rail(`M${start - gap} ${y}h${gap}`, lit), piece.draw(start, y)];
  });
  return { width, up: Math.max(0, ...pieces.map((p) => p.up)), down: Math.max(0, ...pieces.map((p) => p.down)), draw };
}

function lanePiece(fork, index, outer, isReached, scene) {
  const lane = fork.lanes[index];
  const lit = isReached && scene.picks[fork.id] === index;
  const isForced = lit && scene.forced[fork.id] === index;
  const lineage = { ...outer, [fork.id]: index };
  const width = textWidth(lane.chip, 10.5) + 14;
  const onclick = () => (isForced ? scene.release(fork.id) : scene.force(lineage, lane.items.find((item) => !item.lanes)?.id));
  const label = `${isForced ? "Stop forcing" : "Force"} ${fork.name}: ${lane.label}`;
  const properties = { class: ["chip", lit && "lit", isForced && "forced"] };
  const chip = { width, up: CHIP, down: CHIP, draw: (x, y) => clickable(properties, label, onclick, pill(x, y, width, CHIP, CHIP, lane.chip)) };
  return { ...sequence([chip, ...piecesOf(lane.items, lineage, lit, scene)], lit, 8), lit };
}

function forkPiece(fork, lineage, isReached, scene) {
  const lanes = fork.lanes.map((_, index) => lanePiece(fork, index, lineage, isReached, scene));
  const usual = lanes.length > 2 ? 3 : 1;
  const spacing = fork.lanes.some((lane) => lane.items.some((item) => item.lanes)) ? 4 : usual;
  const bend = BEND + Math.min(30, 6 * Math.max(0, lanes.length - 2));
  const inner = Math.max(...lanes.map((lane) => lane.width));
  const height = lanes.reduce((sum, lane) => sum + lane.up + lane.down + spacing, -spacing);
  const up = lanes.length === 2 && !fork.lanes[1].items.length && !fork.question ? lanes[0].up : height / 2;
  const width = inner + 2 * bend;
  const draw = (x, y) => {
    let top = y - up;
    return lanes.map((lane) => {
      const level = top + lane.up;
      top = level + lane.down + spacing;
      const curve = (from, to) => `c${bend / 2} 0 ${bend / 2} ${to - from} ${bend} ${to - from}`;
      const d = `M${x} ${y}${curve(y, level)}M${x + bend + lane.width} ${level}h${inner - lane.width}${curve(level, y)}`;
      return [rail(d, lane.lit), lane.draw(x + bend, level)];
    });
  };
  const piece = { width, up, down: height - up, draw };
  return fork.question ? sequence([questionPiece(fork.question), piece], isReached, 0) : piece;
}

function questionPiece(question) {
  const width = textWidth(question, 12) + 8;
  return { width, up: CHIP, down: CHIP, draw: (x, y) => svg("text", { class: "question", x: x + width / 2, y: y + 4 }, question) };
}

function piecesOf(items, lineage, lit, scene) {
  return items.map((item) => (item.lanes ? forkPiece : stepPiece)(item, lineage, lit, scene));
}

/** Breaks the pieces into rows that fit, as words are broken into lines. */
function wrap(pieces, room) {
  const rows = [[]];
  let used = 0;
  for (const piece of pieces) {
    if (used && used + piece.width > room) (used = 0), rows.push([]);
    rows.at(-1).push(piece);
    used += piece.width + GAP;
  }
  return rows.map((row) => sequence(row, true));
}

/** Returns the diagram. `scene` has the click handlers, and the run's picks, forced options, current step and (if it stopped early) finished steps. */
export function railroad(items, room, scene) {
  const rows = wrap(piecesOf(items, {}, true, scene), room - 60);
  const left = rows.length > 1 ? 16 : 2;
  const width = Math.max(...rows.map((row) => row.width)) + left + 28;
  let top = 4;
  const parts = rows.map((row, index) => {
    const y = top + row.up;
    top = y + row.down + 22;
    const end = `M${left + row.width} ${y}`;
    const next = rows[index + 1];
    const onward = next
      ? rail(`${end}h8q8 0 8 8V${top - 19}q0 8 -8 8H10q-8 0 -8 8V${top + next.up - 8}q0 8 8 8H${left}`, true)
      : [rail(`${end}h16`, true), svg("circle", { class: "terminus", cx: left + row.width + 20, cy: y, r: 4 })];
    return [row.draw(left, y), onward];
  });
  const height = top - 18;
  const style = { "max-height": `max(${0.78 * height}px, 33vh)` }; // This leaves room for the images on a laptop's screen.
  const diagram = svg("svg", { class: "tfx-railroad", viewBox: `0 0 ${width} ${height}`, width, height, style }, parts);
  const layers = [".rail:not(.lit)", ".rail.lit", "g"]; // The path taken is drawn over the other rails, but under the steps.
  diagram.append(...layers.flatMap((layer) => [...diagram.querySelectorAll(layer)]));
  return diagram;
}
