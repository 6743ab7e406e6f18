// What differs between a version and another of its name.
import { encodePath, get, query, versionsOf } from "./api.js";
import { card, empty, h, table } from "./dom.js";
import { adjustable } from "./live.js";
import { badge, size, versionOf, visible } from "./words.js";

const TONES = { added: "good", removed: "bad", changed: "warn" };

function drawLines(text) {
  const draw = (line) => h("div", { "data-sign": line[0] }, line);
  return text && h("pre.lines", {}, text.trimEnd().split("\n").map(draw));
}

function drawPaths(title, list) {
  const total = list.added + list.removed + list.changed;
  const draw = ({ path, change, before, after, lines }) => [
    h(
      "p.path",
      {},
      badge(change, TONES[change]),
      h("code", {}, visible(path)),
      h(
        "span.note",
        {},
        [before, after]
          .filter(Boolean)
          .map((side) => size(side.bytes))
          .join(" → "),
      ),
    ),
    drawLines(lines),
  ];
  return (
    total > 0 &&
    card(
      title,
      list.paths.map(draw),
      total > list.paths.length &&
        h("p.note", {}, `And ${total - list.paths.length} more, which 'vercd diff --limit' lists.`),
    )
  );
}

function drawDifferences(result) {
  const show = (value) =>
    h("div.wrap", {}, typeof value === "string" ? value : (JSON.stringify(value) ?? "–"));
  const rows = ["params", "inputs", "recipe"].flatMap((part) =>
    result[part].map(({ name, before, after }) => [part, name, show(before), show(after)]),
  );
  const { config, files } = result;
  return [
    result.same &&
      empty(files ? "The recipe and the files are the same." : "The recipe is the same."),
    rows.length > 0 &&
      card(
        "Recipe",
        table(["Part", "Name", versionOf(result.before), versionOf(result.after)], rows),
      ),
    config &&
      card(
        "Config",
        h(
          "p.path",
          {},
          h(
            "code",
            {},
            [...new Set([config.before, config.after])].map((path) => path ?? "none").join(" → "),
          ),
        ),
        drawLines(config.lines),
      ),
    drawPaths("Code", result.code),
    files
      ? drawPaths("Files", files)
      : h("p.note", {}, `Files are not compared, since ${result.files_unknown}.`),
  ];
}

export function changesTab(route, signal) {
  const { path, values } = route;
  async function load() {
    const { ref, artifact, number } = await get(encodePath(path), signal);
    const others = (await versionsOf(artifact, signal)).filter((other) => other.ref !== ref);
    const earlier = others.filter((other) => other.number < number);
    const from =
      values.from ??
      (earlier.find((other) => !other.experiment) ?? earlier[0] ?? others.at(-1))?.ref;
    return {
      refs: others.map((other) => other.ref),
      result: from && (await get(`diff${query({ refs: [from, ref] })}`, signal)),
    };
  }
  return adjustable(route, signal, load, ({ refs, result }, adjust) => {
    const onchange = (event) => adjust({ from: event.target.value });
    if (!result) return empty("This is the only version of its name.");
    const options = [...new Set([...refs, result.before])].map((ref) =>
      h("option", { selected: ref === result.before }, ref),
    );
    return [
      h("div.controls", {}, h("label", {}, "Changes from ", h("select", { onchange }, options))),
      drawDifferences(result),
    ];
  });
}
