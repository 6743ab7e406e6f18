// Sizes, times, names and states as people read them.
import { h, link } from "./dom.js";

export const KINDS = {
  sources: "source",
  datasets: "dataset",
  models: "model",
  metrics: "metrics",
  production: "release",
};

export function kindOf(ref) {
  return ref.split("/")[0];
}

export function versionOf(ref) {
  return ref.split("/").at(-1);
}

export function shortName(artifact) {
  return artifact.slice(artifact.indexOf("/") + 1);
}

// The order of kinds, and then of names, in which "a9" comes before "a10".
export function byName({ artifact: a }, { artifact: b }) {
  const kinds = Object.keys(KINDS);
  return (
    kinds.indexOf(kindOf(a)) - kinds.indexOf(kindOf(b)) ||
    a.localeCompare(b, "en", { numeric: true })
  );
}

export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function size(bytes) {
  if (typeof bytes !== "number") return "";
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5);
  return power === 0
    ? `${bytes} B`
    : `${(bytes / 1024 ** power).toFixed(1)} ${"KMGTP"[power - 1]}iB`;
}

export function duration(seconds) {
  if (typeof seconds !== "number") return "";
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function time(text) {
  const shown = new Date(text).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "short",
  });
  return text && h("time", { datetime: text, title: text }, shown);
}

export function figure(value, digits = 5) {
  if (typeof value !== "number") return value ?? "–";
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(digits)));
}

export function change(value) {
  if (typeof value !== "number" || value === 0) return null;
  return h("span.change", {}, `${value > 0 ? "+" : "−"}${figure(Math.abs(value), 3)}`);
}

// Spells out the characters with which a name could hide or reverse a part of itself.
export function visible(name) {
  return name.replace(
    /[\p{Cc}\p{Bidi_Control}]/gu,
    (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

// The one thing that matters most about a version, and its colour.
export function standing(version) {
  if (["retired", "deleted"].includes(version.lifecycle)) return [version.lifecycle, "idle"];
  if (version.state === "building") return ["building", "busy"];
  if (version.state === "registered") return ["registered", "idle"];
  if (version.state !== "built") return [version.state, "bad"];
  if (version.validation === "running") return ["validating", "busy"];
  if (version.validation === "failed") return ["failed validation", "bad"];
  if (version.lifecycle === "deprecated") return ["deprecated", "warn"];
  return [version.validation === "passed" ? "validated" : "built", "good"];
}

export function badge(text, tone) {
  return h("span.badge", { "data-tone": tone }, text);
}

export function state(version) {
  return badge(...standing(version));
}

export function marks(version) {
  const isHidden = version.lifecycle === "deprecated" && standing(version)[0] !== "deprecated";
  const words = ["latest", "ready", "experiment"].filter((key) => version[key] === true);
  return h(
    "span.marks",
    {},
    [...words, ...(isHidden ? ["deprecated"] : []), ...(version.tags ?? [])].map((word) =>
      h("span.mark", {}, word),
    ),
    (version.releases ?? []).map((release) =>
      h("span.mark", {}, link(release, shortName(release))),
    ),
  );
}

// The title of a page: each part of a name leads to what it names.
export function heading(path, ...after) {
  const parts = path.split("/");
  const nameEnd = parts[0] === "production" ? 3 : 2;
  const pieces = [[parts[0], parts[0]]];
  if (parts.length > 1)
    pieces.push([parts.slice(0, nameEnd).join("/"), parts.slice(1, nameEnd).join("/")]);
  if (parts.length > nameEnd) pieces.push([path, parts.at(-1)]);
  const title = pieces.map(([target, text], i) =>
    i < pieces.length - 1 ? [link(target, text), h("span.slash", {}, "/")] : text,
  );
  return h("header", {}, h("h1", {}, title), after);
}
