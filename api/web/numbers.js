// A name's numbers across its versions, as plots and as a table.
import { get, query } from "./api.js";
import { chart } from "./chart.js";
import { card, empty, h, lines, link, table } from "./dom.js";
import { adjustable } from "./live.js";
import { change, count, figure, kindOf, versionOf, visible } from "./words.js";

const LAST_VERSIONS = 100;
const MOST_KEYS = 24;

function own(object, key) {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

function byValue(a, b) {
  return Number(a) - Number(b) || a.localeCompare(b);
}

// rows are of one name. by is a param, or undefined for the order of versions.
function plot(key, rows, by, ofModels) {
  const labels = rows.map((row) =>
    by ? String(own(row.params, by) ?? "–") : versionOf((ofModels && row.models[0]) || row.ref),
  );
  const slots = by ? [...new Set(labels)].sort(byValue) : labels;
  const points = rows.map((row, i) => ({
    slot: by ? slots.indexOf(labels[i]) : i,
    value: own(row.numbers, key),
    ref: row.ref,
    hollow: row.experiment,
    joined: slots.length === rows.length,
  }));
  const newest = rows.findLast((row) => !row.experiment) ?? rows.at(-1);
  const caption = [
    h("span.clip", { title: key }, visible(key)),
    h("b", { title: newest.ref }, figure(own(newest.numbers, key))),
    change(own(newest.changes, key)),
  ];
  return h(
    "figure",
    {},
    h("figcaption", {}, caption),
    chart(
      key,
      slots,
      points.sort((a, b) => a.slot - b.slot),
    ),
  );
}

function drawPlots(rows, keys, route, by) {
  const names = [...new Set(rows.map((row) => row.artifact))];
  return names.map((name) => {
    const ofName = rows.filter((row) => row.artifact === name);
    const plotted = keys.filter((key) =>
      ofName.some((row) => Number.isFinite(own(row.numbers, key))),
    );
    const plots = plotted.map((key) => plot(key, ofName, by, kindOf(route.path) !== "metrics"));
    return (
      plots.length > 0 && [
        name !== route.path &&
          h("h3", {}, link(name), !by && h("span.note", {}, ", by the model's version")),
        h("div.plots", {}, plots),
      ]
    );
  });
}

function drawTable(rows, params, keys, values, adjust) {
  const sorter = (key) => {
    const isFalling = values.sort === key && !values.ascending;
    const arrow = values.sort !== key ? "" : isFalling ? " ↓" : " ↑";
    const onclick = () => adjust({ sort: key, ascending: isFalling && "true" });
    return h("button", { type: "button", title: "Sort by this", onclick }, visible(key), arrow);
  };
  const hasModels = rows.some((row) => row.models.length > 0);
  const cells = (row) => [
    [link(row.ref), row.baseline === row.ref && h("span.mark", {}, "baseline")],
    ...(hasModels ? [lines(row.models.map((model) => link(model)))] : []),
    ...params.map((name) => own(row.params, name) ?? "–"),
    ...keys.map((key) => [figure(own(row.numbers, key)), change(own(row.changes, key))]),
  ];
  return table(
    ["Version", ...(hasModels ? ["Model"] : []), ...[...params, ...keys].map(sorter)],
    rows.map(cells),
  );
}

function drawControls(params, values, adjust) {
  const go = (name) => (event) => adjust({ [name]: event.target.value });
  const options = ["", ...params].map((name) =>
    h("option", { value: name, selected: name === values.by }, name || "version"),
  );
  return h(
    "div.controls",
    {},
    h("input", {
      type: "search",
      placeholder: "Find a number",
      "aria-label": "Find a number",
      value: values.find,
      onchange: go("find"),
    }),
    params.length > 0 && h("label", {}, "Plot by ", h("select", { onchange: go("by") }, options)),
  );
}

function draw({ rows, keys, params }, route, adjust) {
  const { values } = route;
  // A version with no file of numbers is no problem; a file that cannot be read is.
  const problems = rows
    .filter((row) => row.error_code === "invalid")
    .map((row) => h("p.warning", {}, row.error));
  if (keys.length === 0) {
    return [
      problems,
      kindOf(route.path) === "metrics" &&
        empty("Numbers are plotted here once a built version has a metrics.json."),
    ];
  }
  const read = rows.filter((row) => !row.error);
  const found = keys.filter((key) => key.toLowerCase().includes((values.find ?? "").toLowerCase()));
  const shown = found.slice(0, MOST_KEYS);
  const notes = [
    found.length === 0 && "No number has that in its name.",
    found.length > shown.length &&
      `${shown.length} of ${count(found.length, "number")} are shown; find others by name.`,
    read.length >= LAST_VERSIONS && `These are the last ${LAST_VERSIONS} built versions.`,
    read.length > 1 &&
      `Changes are counted from ${[...new Set(read.map((row) => row.baseline))].join(" and ")}.`,
    read.some((row) => row.experiment) && "Hollow points are experiments.",
  ];
  return [
    card(
      "Numbers",
      drawControls(params, values, adjust),
      problems,
      drawPlots(
        read.toSorted((a, b) => a.number - b.number),
        shown,
        route,
        params.includes(values.by) ? values.by : undefined,
      ),
      h("p.note", {}, notes.filter(Boolean).join(" ")),
    ),
    card("Side by side", drawTable(read, params, shown, values, adjust)),
  ];
}

export function numbersPart(route, signal) {
  function load() {
    const { sort, ascending } = route.values;
    // The list of versions says so if the name does not exist.
    return get(
      `compare${query({ refs: route.path, last: LAST_VERSIONS, sort, ascending })}`,
      signal,
    ).catch((failure) => (failure.code === "not_found" ? null : Promise.reject(failure)));
  }
  return adjustable(route, signal, load, (result, adjust) => result && draw(result, route, adjust));
}
