// A small plot of one number.
import { address, svg } from "./dom.js";
import { figure } from "./words.js";

const [WIDTH, HEIGHT] = [320, 150];
const [LEFT, RIGHT, TOP, BOTTOM] = [56, 14, 10, 24];
const MOST_LABELS = 6;

// A few round values that span low to high.
function ticks(low, high) {
  const rough = high / 3 - low / 3;
  if (!(rough > Math.max(Math.abs(high), 1e-280) * 1e-12)) return [low];
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((times) => times * power >= rough) * power;
  const first = Math.floor(low / step);
  const values = Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) =>
    Number(((first + i) * step).toPrecision(14)),
  );
  return values.every(Number.isFinite) ? values : [low, high];
}

function tickText(value) {
  const text = String(value);
  return text.length > 8 && (Math.abs(value) >= 1e6 || Math.abs(value) < 1e-3)
    ? value.toExponential(2)
    : figure(value, 7);
}

// slots are the labels along the bottom. A point is {slot, value, ref, joined, hollow}. A value
// that is no finite number is a cross on the axis, and breaks the line.
export function chart(title, slots, points) {
  const values = points.map(({ value }) => value).filter(Number.isFinite);
  const marks = values.length > 0 ? ticks(Math.min(...values), Math.max(...values)) : [];
  const [low, high] = [marks[0] / 2, marks.at(-1) / 2];
  const floor = HEIGHT - BOTTOM;
  const x = (slot) => LEFT + ((slot + 0.5) / slots.length) * (WIDTH - LEFT - RIGHT);
  const y = (value) =>
    floor - (high > low ? (value / 2 - low) / (high - low) : 0.5) * (floor - TOP);
  const line = points
    .filter(({ joined }) => joined)
    .map(({ slot, value }, i, all) =>
      Number.isFinite(value)
        ? `${Number.isFinite(all[i - 1]?.value) ? "L" : "M"}${x(slot)},${y(value)}`
        : "",
    );
  const every = Math.ceil(slots.length / MOST_LABELS);
  const drawPoint = ({ slot, value, ref, hollow }) =>
    svg(
      "a",
      { href: address(ref), tabindex: -1 },
      svg("title", {}, `${ref}: ${figure(value ?? "missing", 15)}`),
      Number.isFinite(value)
        ? svg("circle", {
            cx: x(slot),
            cy: y(value),
            r: slots.length > 40 ? 2 : 4,
            class: hollow && "hollow",
          })
        : svg("text", { x: x(slot), y: floor + 4, class: "missing" }, "×"),
    );
  return svg(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      class: "chart",
      role: "img",
      "aria-label": `A plot of ${title}; the table has its values`,
    },
    marks.map((mark) => [
      svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(mark), y2: y(mark) }),
      svg(
        "text",
        { x: LEFT - 6, y: y(mark) + 4, class: "tick" },
        tickText(marks.length > 1 ? mark : Number(figure(mark, 4))),
      ),
    ]),
    slots.map(
      (label, slot) =>
        (slots.length - 1 - slot) % every === 0 &&
        svg(
          "text",
          { x: x(slot), y: HEIGHT - 4 },
          label.length > 9 ? `${label.slice(0, 8)}…` : label,
        ),
    ),
    svg("path", { d: line.join("") }),
    points.map(drawPoint),
  );
}
