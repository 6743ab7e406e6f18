// The lineage graph: links over a drawing of arrows. Its text is never shrunk. One that is too long to
// run across the page runs down it.
import { address, card, h, svg } from "./dom.js";
import { layOut } from "./layout.js";
import { daemon, live } from "./live.js";
import { count, KINDS, kindOf, shortName, standing, versionOf } from "./words.js";

const MOST_NODES = 300;
const LEAST_LENGTH = 128;
// A node's length along the flow and its width across it, the gaps after and beside it, the room
// for an arrow that passes, and the keys for [back, on, before, after].
const ACROSS = {
  name: "across",
  length: 176,
  width: 46,
  gap: 40,
  side: 14,
  lane: 14,
  xy: (along, at) => [along, at],
  keys: ["Left", "Right", "Up", "Down"],
};
const DOWN = {
  name: "down",
  length: 28,
  width: 212,
  gap: 25,
  side: 12,
  lane: 18,
  xy: (along, at) => [at, along],
  keys: ["Up", "Down", "Left", "Right"],
};
const HEAD = [
  [0, -3],
  [5, 0],
  [0, 3],
  [0, 0],
];

function drawArrow({ route }, way) {
  const point = (along, at) => way.xy(along, Math.round(at)).join(",");
  const steps = route.slice(1).map((place, i) => {
    const start = (place.level - 1) * (way.length + way.gap) + way.length;
    const end = start + way.gap - 6;
    const [from, to] = [route[i].at, place.at];
    const curve = `${point(start, from)}C${point(start + way.gap * 0.4, from)} ${point(end - way.gap * 0.4, to)} ${point(end, to)}`;
    return place.node
      ? `${curve}L${HEAD.map(([along, at]) => point(end + along, to + at)).join(" ")}`
      : curve;
  });
  return svg("path", { d: `M${steps.join("L")}` });
}

function drawNode(place, way, { current, pending, doubled }) {
  const { node } = place;
  const [word, tone] =
    node.state === "registered" && pending.includes(node.ref)
      ? ["waiting", "idle"]
      : standing(node);
  const inputs = Object.entries(node.inputs).map(([alias, ref]) => `\n${alias}: ${ref}`);
  const element = h(
    "a.node",
    {
      href: address(node.ref, { tab: current && "lineage" }),
      title: `${node.ref}${inputs.join("")}${node.earlier ? "\nAn earlier version; open it for its inputs" : ""}`,
      "aria-label": `${node.ref}, ${word}`,
      "aria-current": node.ref === current && "page",
      "data-tone": tone,
      "data-doubled": doubled.has(node.ref),
    },
    h(
      "span.row",
      {},
      h("b.clip", {}, shortName(node.artifact)),
      h("span", {}, versionOf(node.ref)),
    ),
    h(
      "small.row",
      {},
      h("span.clip", {}, node.experiment ? "experiment" : KINDS[kindOf(node.ref)]),
      h("span.word", {}, word),
    ),
  );
  const [left, top] = way.xy(
    place.level * (way.length + way.gap),
    Math.round(place.at - way.width / 2),
  );
  const [width, height] = way.xy(way.length, way.width);
  for (const [name, pixels] of Object.entries({ left, top, width, height }))
    element.style[name] = `${pixels}px`;
  return element;
}

// Dims all but what start is made of, and what is made of it. Without start, nothing is dimmed.
function trace(start, places, arrows) {
  const reach = (side) => {
    const found = new Set(start ? [start] : places);
    for (const place of found) for (const next of place[side]) found.add(next);
    return found;
  };
  const [above, below] = [reach("above"), reach("below")];
  for (const place of places)
    place.element.classList.toggle("dim", !above.has(place) && !below.has(place));
  for (const arrow of arrows)
    arrow.element.classList.toggle("dim", !above.has(arrow.to) && !below.has(arrow.from));
}

function neighbour(place, key, { levels, arrows }, way) {
  const direction = way.keys.indexOf(key.replace("Arrow", ""));
  const others = [
    arrows.filter(({ to }) => to === place).map(({ from }) => from),
    arrows.filter(({ from }) => from === place).map(({ to }) => to),
    levels[place.level].filter((other) => other.node && other.at < place.at),
    levels[place.level].filter((other) => other.node && other.at > place.at),
  ][direction];
  const distance = (other) =>
    1e6 * Math.abs(other.level - place.level) + Math.abs(other.at - place.at);
  return others?.sort((a, b) => distance(a) - distance(b))[0];
}

function arrange(nodes, room) {
  const layOutTo = (way) => layOut(nodes, way.width + way.side, way.lane);
  const layout = layOutTo(ACROSS);
  const length = Math.floor((room + ACROSS.gap) / layout.levels.length) - ACROSS.gap;
  if (length < LEAST_LENGTH) return [DOWN, layOutTo(DOWN)];
  return [{ ...ACROSS, length: Math.min(length, ACROSS.length) }, layout];
}

function drawGraph(nodes, marks) {
  const [way, layout] = arrange(nodes, marks.room);
  const places = layout.levels.flat().filter((place) => place.node);
  for (const arrow of layout.arrows) arrow.element = drawArrow(arrow, way);
  for (const place of places) {
    place.element = drawNode(place, way, marks);
    for (const name of ["pointerenter", "focus"])
      place.element.addEventListener(name, () => trace(place, places, layout.arrows));
    for (const name of ["pointerleave", "blur"])
      place.element.addEventListener(name, () => trace(null, places, layout.arrows));
    place.element.addEventListener("keydown", (event) => {
      const next = !event.altKey && !event.metaKey && neighbour(place, event.key, layout, way);
      if (!next) return;
      event.preventDefault();
      next.element.focus();
    });
  }
  const [width, height] = way.xy(
    layout.levels.length * (way.length + way.gap) - way.gap,
    Math.ceil(layout.breadth),
  );
  const arrows = svg(
    "svg",
    { width, height, "aria-hidden": "true" },
    layout.arrows.map((arrow) => arrow.element),
  );
  return h(
    "div.scroll",
    {},
    h(
      `div.graph.${way.name}`,
      {},
      arrows,
      places.map((place) => place.element),
    ),
  );
}

function centre(box) {
  const [frame, current] = [".scroll", "[aria-current]"].map((part) => box.querySelector(part));
  if (!current) return;
  frame.scrollTo(
    current.offsetLeft + (current.offsetWidth - frame.clientWidth) / 2,
    current.offsetTop + (current.offsetHeight - frame.clientHeight) / 2,
  );
}

// load gives {nodes, warnings}, and perhaps the `current` ref.
export function graphCard(title, load, signal) {
  const loadAll = async () => ({
    ...(await load()),
    pending: daemon.status?.builds.map((build) => build.ref) ?? [],
    room: document.querySelector("main").clientWidth - 96,
  });
  const box = live(signal, loadAll, ({ nodes, warnings, ...marks }) => {
    if (nodes.length === 0) return null;
    if (!box.querySelector(".graph")) queueMicrotask(() => centre(box));
    const nearest = nodes.toSorted((a, b) => a.depth - b.depth).slice(0, MOST_NODES);
    return card(
      title,
      warnings.map(({ message }) => h("p.warning", {}, message)),
      nodes.length > MOST_NODES &&
        h(
          "p.note",
          {},
          `${MOST_NODES} of ${count(nodes.length, "version")} are drawn; 'vercd graph' and 'vercd impact' list them all.`,
        ),
      drawGraph(nearest, {
        ...marks,
        doubled: new Set(warnings.flatMap(({ versions }) => versions)),
      }),
    );
  });
  addEventListener("resize", () => box.refresh(), { signal });
  return box;
}
