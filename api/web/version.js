// The page of one version.
import { encodePath, get, query } from "./api.js";
import { changesTab } from "./changes.js";
import { address, card, empty, facts, h, lines, link, table } from "./dom.js";
import { filesTab } from "./files.js";
import { graphCard } from "./graph.js";
import { live } from "./live.js";
import { logCard } from "./log.js";
import {
  badge,
  count,
  duration,
  figure,
  heading,
  kindOf,
  marks,
  size,
  state,
  time,
  visible,
} from "./words.js";

const MOST_NUMBERS = 60;
const RECIPE_SHOWN_APART = [
  "ref",
  "run",
  "inputs",
  "params",
  "env",
  "git",
  "dirty",
  "description",
  "code",
  "tree",
  "source",
  "validate",
];

function members(object, show = (value) => value) {
  return lines(
    Object.entries(object ?? {}).map(([name, value]) => [
      h("span.note", {}, name, " = "),
      show(value),
    ]),
  );
}

function plain(value) {
  const inLine = (item) =>
    item instanceof Object
      ? Object.entries(item).map(([name, part], i) => [i > 0 && ", ", name, ": ", part])
      : item;
  if (Array.isArray(value)) return lines(value.map(inLine));
  return value !== null && typeof value === "object" ? members(value) : String(value);
}

function recipeCard(info) {
  const recipe = info.recipe ?? {};
  const { git } = recipe;
  const others = Object.entries(recipe).filter(([key]) => !RECIPE_SHOWN_APART.includes(key));
  return card(
    "Recipe",
    info.recipe_error && h("p.warning", {}, info.recipe_error),
    facts([
      ["Run", recipe.run && h("pre", {}, recipe.run)],
      ["Source", recipe.source?.url],
      ["Inputs", members(info.inputs, link)],
      ["Params", members(recipe.params)],
      ["Env", members(recipe.env)],
      [
        "Commit",
        git && [
          h("code", {}, String(git.commit).slice(0, 12)),
          git.branch && [" on ", git.branch],
          recipe.dirty && ", with uncommitted changes",
        ],
      ],
      ["Validate", recipe.validate && h("pre", {}, recipe.validate)],
      ...others.map(([key, value]) => [
        key.charAt(0).toUpperCase() + key.slice(1).replace("_", " "),
        plain(value),
      ]),
    ]),
  );
}

function recordCard(info) {
  const build = info.build ?? {};
  const stamp = (record) => record && [time(record.time), " by ", record.by];
  return card(
    "Record",
    facts([
      [info.model ? "Promoted" : "Registered", stamp({ time: info.created, by: info.by })],
      ["Content", info.files != null && `${count(info.files, "file")}, ${size(info.bytes)}`],
      ["Tree", info.tree && h("code", { title: info.tree }, info.tree.slice(0, 16))],
      ["Result of", info.reused_from && link(info.reused_from)],
      ["Started", build.started && [time(build.started), " on ", build.host]],
      ["Asked by", build.asked_by],
      [
        "Took",
        build.seconds != null && [
          duration(build.seconds),
          build.cpu_seconds != null && `; ${duration(build.cpu_seconds)} of CPU`,
        ],
      ],
      ["Peak memory", size(build.peak_memory)],
      ["Attempts", build.attempts > 1 && build.attempts],
      [
        "Reproduced",
        info.reproduced && [
          info.reproduced.identical ? "identical, " : "different, ",
          stamp(info.reproduced),
        ],
      ],
      ["Kept for", info.held_by && link(info.held_by)],
      ["Now", info.lifecycle !== "active" && [info.lifecycle, ", since ", stamp(info.changed)]],
      ["Annotations", members(info.annotations?.values)],
    ]),
  );
}

function locationsCard({ locations }) {
  const rows = locations.map((location) => [
    location.type,
    h("code", {}, location.url),
    location.time && [time(location.time), " by ", location.by],
  ]);
  return card(
    "Locations",
    rows.length > 0
      ? table(["Type", "Where", ""], rows)
      : h("p.note", {}, "It has no files anywhere."),
  );
}

function numbersCards({ rows, keys }) {
  return rows.map((row) => {
    const own = keys.filter((key) => Object.hasOwn(row.numbers, key));
    const item = (key) =>
      h(
        "div.row",
        {},
        h("span.clip.note", { title: key }, visible(key)),
        h("span.clip", {}, figure(row.numbers[key], 6)),
      );
    if (row.state === "built" && row.error_code === "invalid") return h("p.warning", {}, row.error);
    return (
      own.length > 0 &&
      card(
        ["Numbers of ", link(row.ref)],
        h("div.values", {}, own.slice(0, MOST_NUMBERS).map(item)),
        own.length > MOST_NUMBERS &&
          h("p.note", {}, `And ${own.length - MOST_NUMBERS} more, which 'vercd compare' lists.`),
      )
    );
  });
}

function overviewTab({ path }, signal) {
  const numbers = () => get(`compare${query({ refs: path })}`, signal);
  return [
    live(
      signal,
      () => get(encodePath(path), signal),
      (info) => [h("div.columns", {}, recipeCard(info), recordCard(info)), locationsCard(info)],
    ),
    live(signal, numbers, numbersCards),
  ];
}

function lineageTab({ path }, signal) {
  async function load() {
    const up = await get(`${encodePath(path)}/graph`, signal);
    const down = await get(`${encodePath(up.nodes[0].ref)}/impact`, signal);
    return { nodes: [...up.nodes, ...down.nodes], warnings: up.warnings, current: down.ref };
  }
  return graphCard("What it is made of, and what is made of it", load, signal);
}

// A release was built and validated as its model.
async function loadMade(path, signal) {
  const info = await get(encodePath(path), signal);
  return info.model ? get(encodePath(info.model), signal) : info;
}

function logTab({ path }, signal) {
  const load = async () => {
    const { ref, state, build } = await loadMade(path, signal);
    return { ref, state, started: build?.started };
  };
  return live(signal, load, ({ ref, state }, inner) =>
    logCard("Build log", ref, { follow: state === "building" }, inner),
  );
}

function drawValidation({ ref, validation, report, report_error }, signal) {
  if (validation === "none")
    return empty("This version has not been validated.", `vercd validate ${ref}`);
  const rows = (report?.steps ?? []).map((step) => [
    badge(step.passed ? "passed" : "failed", step.passed ? "good" : "bad"),
    step.name,
    h("div.wrap", {}, step.detail),
    duration(step.seconds),
  ]);
  return [
    report_error && h("p.warning", {}, report_error),
    rows.length > 0 &&
      card(
        validation === "running" ? "The validation before this one" : `Validation ${validation}`,
        table(["Result", "Step", "Detail", "#Took"], rows),
      ),
    logCard("Validation log", ref, { validation: true, follow: validation === "running" }, signal),
  ];
}

function validationTab({ path }, signal) {
  return live(signal, () => loadMade(path, signal), drawValidation);
}

function historyTab({ path }, signal) {
  const row = (event) => [
    time(new Date(event.time * 1000).toJSON()),
    event.by,
    event.event,
    h("div.wrap", {}, event.detail),
  ];
  return live(
    signal,
    () => get(`history${query({ of: path, limit: 200 })}`, signal),
    ({ events }) =>
      card("History", table(["When", "Who", "What", ""], events.toReversed().map(row))),
  );
}

const TABS = {
  overview: overviewTab,
  lineage: lineageTab,
  files: filesTab,
  code: filesTab,
  log: logTab,
  validation: validationTab,
  changes: changesTab,
  history: historyTab,
};

function drawHeading(info) {
  const description = info.annotations?.description ?? info.recipe?.description;
  const hasFailed = ["failed", "aborted"].includes(info.state);
  return [
    heading(info.ref, state(info), marks(info)),
    description && h("p.lead", {}, description),
    hasFailed &&
      h(
        "div.failure",
        {},
        h(
          "p",
          {},
          info.state === "failed" ? "The build failed: " : "The build was ",
          info.build?.error,
        ),
        h("p", {}, "Try again with ", h("code", {}, `vercd build ${info.ref}`)),
      ),
  ];
}

export function versionPage(route, signal) {
  const tab = Object.hasOwn(TABS, route.values.tab) ? route.values.tab : "overview";
  const hasCode = !["sources", "production"].includes(kindOf(route.path));
  const links = Object.keys(TABS)
    .filter((name) => name !== "code" || hasCode)
    .map((name) =>
      h(
        "a",
        {
          href: address(route.path, { tab: name !== "overview" && name }),
          "aria-current": name === tab && "page",
        },
        name,
      ),
    );
  return [
    live(signal, () => get(encodePath(route.path), signal), drawHeading),
    h("nav.tabs", { "aria-label": "Parts" }, links),
    h("div.tab", {}, TABS[tab](route, signal)),
  ];
}
