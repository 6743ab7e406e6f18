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

// Gives each arrow its route: the places that it passes, with both its ends. Returns the lanes.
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
  return [...lanes.values()].map((lane) => lane.slice(1));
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

// Lines a lane's places up, in runs as long as their neighbours leave room for.
function straighten(lane, levels, breadth) {
  const runs = [];
  for (const place of lane) {
    const index = levels[place.level].indexOf(place);
    const [before, after] = [index - 1, index + 1].map((i) => levels[place.level][i]);
    const low = (before ? before.at + before.width / 2 : 0) + place.width / 2;
    const high = (after ? after.at - after.width / 2 : breadth) - place.width / 2;
    const run = runs.at(-1);
    if (run && low <= run.high + 1 && high >= run.low - 1) {
      Object.assign(run, { low: Math.max(run.low, low), high: Math.min(run.high, high) });
      run.places.push(place);
    } else runs.push({ low, high, places: [place] });
  }
  for (const { low, high, places } of runs) {
    const at = Math.min(Math.max(places.at(-1).at, low), high);
    for (const place of places) place.at = at;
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
  const lanes = route(arrows, levels, laneWidth);
  const breadth = Math.max(
    ...levels.map((level) => level.reduce((sum, { width }) => sum + width, 0)),
  );
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    settle(levels, "above", breadth);
    settle(levels.toReversed(), "below", breadth);
  }
  // The second time, a lane has the room that those beside it gave up.
  for (const lane of [...lanes, ...lanes]) straighten(lane, levels, breadth);
  return { levels, arrows, breadth };
}
