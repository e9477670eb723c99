import { svg } from "./ui.js";

const WIDTH = 320, HEIGHT = 124, LEFT = 44, TOP = 8, FLOOR = 104;

/** Points are {label, value, note}. A null value leaves a gap. */
export function chart(title, points, { format, tone, bars = false, top }) {
  const most = top ?? (Math.max(...points.map((point) => point.value ?? 0)) || 1);
  const step = (WIDTH - LEFT) / points.length;
  const x = (at) => LEFT + step * (at + 0.5);
  const y = (value) => FLOOR - ((FLOOR - TOP) * value) / most;
  const known = points.map((point, at) => ({ ...point, at })).filter((point) => point.value !== null);
  const mark = ({ at, value, label, note }) => svg(
    bars ? "rect" : "circle",
    { class: "mark" },
    bars ? { x: x(at) - step * 0.36, y: y(value), width: step * 0.72, height: FLOOR - y(value), rx: 2 } : { cx: x(at), cy: y(value), r: 2.6 },
    svg("title", `${label}: ${note ?? ""} ${format(value)}`),
  );
  return svg("svg", { class: `chart tone${tone}`, viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    [0, most / 2, most].map((value) => [
      svg("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 6, y: y(value) + 3, "text-anchor": "end" }, format(value)),
    ]),
    !bars && svg("polyline", { points: known.map(({ at, value }) => `${x(at)},${y(value)}`).join(" ") }),
    known.map(mark),
    svg("text", { x: LEFT, y: HEIGHT - 4 }, points[0].label),
    svg("text", { x: WIDTH, y: HEIGHT - 4, "text-anchor": "end" }, points.at(-1).label));
}

export function windowBar(parts, size, choose) {
  let used = 0;
  return svg("svg", { class: "window", role: "img", "aria-label": "Tokens by part" }, parts.map((part, at) => {
    const place = { x: `${(100 * used) / size}%`, width: `${(100 * part.tokens) / size}%`, height: "100%" };
    used += part.tokens;
    return svg("rect", { class: `tone${at % 12}`, onclick: () => choose(at), ...place }, svg("title", `${part.name}: ${part.tokens}`));
  }));
}
