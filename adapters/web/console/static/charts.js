// Charts, drawn as SVG.

import { svg } from "./dom.js";

/**
 * @typedef {{ label: string, value: number | null, note?: string }} Point
 * @typedef {object} ChartOptions
 * @property {(value: number) => string} format
 * @property {number} tone The number of a colour in the style sheet.
 * @property {boolean} [bars] Draws bars in place of a line.
 * @property {number} [max] The top of the scale, which is otherwise the greatest value.
 */

const WIDTH = 320;
const HEIGHT = 124;
const LEFT = 44;
const TOP = 8;
const BOTTOM = 104;
const TONES = 12;

/**
 * Returns the class that colours the part of a prompt at this index.
 * @param {number} index
 */
export function toneOf(index) {
  return `tone${index % TONES}`;
}

/**
 * Draws a line or bar chart. A point whose value is null is left out.
 * @param {string} title
 * @param {Point[]} points
 * @param {ChartOptions} options
 */
export function chart(title, points, { format, tone, bars = false, max }) {
  const top = max ?? (Math.max(...points.map((point) => point.value ?? 0)) || 1);
  const step = (WIDTH - LEFT) / points.length;
  /** @param {number} value */
  const yOf = (value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const marks = points.flatMap(({ label, value, note = "" }, index) => {
    if (value === null) return [];
    const tooltip = svg("title", `${label}: ${note} ${format(value)}`);
    return { x: LEFT + step * (index + 0.5), y: yOf(value), tooltip };
  });
  return svg(
    "svg",
    {
      class: `chart ${toneOf(tone)}`,
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": title,
    },
    [0, top / 2, top].map((value) => gridLine(yOf(value), format(value))),
    bars ? drawBars(marks, step * 0.72) : drawLine(marks),
    svg("text", { x: LEFT, y: HEIGHT - 4 }, points.at(0)?.label),
    svg("text", { x: WIDTH, y: HEIGHT - 4, "text-anchor": "end" }, points.at(-1)?.label),
  );
}

/** @param {number} y @param {string} label */
function gridLine(y, label) {
  return [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y, y2: y }),
    svg("text", { x: LEFT - 6, y: y + 3, "text-anchor": "end" }, label),
  ];
}

/** @typedef {{ x: number, y: number, tooltip: Node }} Mark */

/** @param {Mark[]} marks @param {number} width */
function drawBars(marks, width) {
  return marks.map(({ x, y, tooltip }) =>
    svg("rect", { class: "mark", x: x - width / 2, y, width, height: BOTTOM - y, rx: 2 }, tooltip),
  );
}

/** @param {Mark[]} marks */
function drawLine(marks) {
  return [
    svg("polyline", { points: marks.map(({ x, y }) => `${x},${y}`).join(" ") }),
    marks.map(({ x, y, tooltip }) =>
      svg("circle", { class: "mark", cx: x, cy: y, r: 2.6 }, tooltip),
    ),
  ];
}

/**
 * Draws one bar, divided among the parts of a prompt by their tokens.
 * @param {Api.PromptPart[]} parts
 * @param {number} total
 * @param {(index: number) => void} onChoose
 */
export function tokenBar(parts, total, onChoose) {
  /** @param {number} tokens */
  const percent = (tokens) => `${(100 * tokens) / total}%`;
  let used = 0;
  const segments = parts.map((part, index) => {
    const box = { x: percent(used), width: percent(part.tokens), height: "100%" };
    used += part.tokens;
    return svg(
      "rect",
      { class: toneOf(index), onclick: () => onChoose(index), ...box },
      svg("title", `${part.name}: ${part.tokens}`),
    );
  });
  return svg("svg", { class: "window", role: "img", "aria-label": "Tokens by part" }, segments);
}
