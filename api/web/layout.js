// Lays a graph out in levels, so that every arrow runs one way and few of them cross.
//
// A place is {level, at, width, above, below}, with `node` if a version is there. The others carry
// arrows past a level; all the arrows from one version share them.

const SWEEPS = 12;

// Each version comes after its inputs, and then as close to its users as it can.
function assignLevels(places, arrows) {
  const inputs = new Map(places.map((place) => [place, []]));
  const users = new Map(places.map((place) => [place, []]));
  for (const { from, to } of arrows) {
    inputs.get(to).push(from);
    users.get(from).push(to);
  }
  const levelOf = (place) => {
    place.level ??= Math.max(-1, ...inputs.get(place).map(levelOf)) + 1;
    return place.level;
  };
  places.forEach(levelOf);
  for (const place of places.toSorted((a, b) => b.level - a.level)) {
    const next = users.get(place).map((user) => user.level);
    if (next.length > 0) place.level = Math.min(...next) - 1;
  }
}

// Gives each arrow its route: the places that it passes, with both its ends.
function route(arrows, levels, laneWidth) {
  const lanes = new Map();
  for (const arrow of arrows) {
    const lane = lanes.get(arrow.from) ?? [arrow.from];
    lanes.set(arrow.from, lane);
    const length = arrow.to.level - arrow.from.level;
    while (lane.length < length) {
      const place = {
        level: arrow.from.level + lane.length,
        width: laneWidth,
        above: new Set(),
        below: new Set(),
      };
      levels[place.level].push(place);
      lane.push(place);
    }
    arrow.route = [...lane.slice(0, length), arrow.to];
    for (let i = 0; i < length; i++) {
      arrow.route[i].below.add(arrow.route[i + 1]);
      arrow.route[i + 1].above.add(arrow.route[i]);
    }
  }
}

// Puts each place as near its wish as it can be, in order and with no overlap: neighbours that
// would collide move as one block. All stay within breadth.
function pack(level, breadth) {
  const blocks = [];
  let offset = 0;
  for (const place of level) {
    place.offset = offset + place.width / 2;
    offset += place.width;
    const block = { sum: place.wish - place.offset, places: [place] };
    const start = ({ sum, places }) => sum / places.length;
    while (blocks.length > 0 && start(blocks.at(-1)) > start(block)) {
      const before = blocks.pop();
      block.sum += before.sum;
      block.places = before.places.concat(block.places);
    }
    blocks.push(block);
  }
  for (const { sum, places } of blocks) {
    const start = Math.min(Math.max(sum / places.length, 0), breadth - offset);
    for (const place of places) place.at = start + place.offset;
  }
}

function settle(levels, side, breadth) {
  for (const level of levels) {
    for (const place of level) {
      const others = [...place[side]];
      place.wish =
        others.length > 0
          ? others.reduce((sum, other) => sum + other.at, 0) / others.length
          : (place.at ?? breadth / 2);
    }
    pack(
      level.sort((a, b) => a.wish - b.wish),
      breadth,
    );
  }
}

// nodes have "ref" and "inputs". Widths are across the flow, gaps included.
export function layOut(nodes, nodeWidth, laneWidth) {
  const byRef = new Map(
    nodes.map((node) => [node.ref, { node, width: nodeWidth, above: new Set(), below: new Set() }]),
  );
  const places = [...byRef.values()].sort((a, b) =>
    a.node.ref.localeCompare(b.node.ref, "en", { numeric: true }),
  );
  const arrows = places.flatMap((to) =>
    [...new Set(Object.values(to.node.inputs))]
      .filter((ref) => byRef.has(ref))
      .map((ref) => ({ from: byRef.get(ref), to })),
  );
  assignLevels(places, arrows);
  const levels = Array.from(
    { length: Math.max(...places.map((place) => place.level)) + 1 },
    () => [],
  );
  for (const place of places) levels[place.level].push(place);
  route(arrows, levels, laneWidth);
  const breadth = Math.max(
    ...levels.map((level) => level.reduce((sum, { width }) => sum + width, 0)),
  );
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    settle(levels, "above", breadth);
    settle(levels.toReversed(), "below", breadth);
  }
  return { levels, arrows, breadth };
}
