// The pages that list: all names, one name's versions, and releases.
import { get, versionsOf } from "./api.js";
import { card, empty, h, link, table } from "./dom.js";
import { graphCard } from "./graph.js";
import { daemon, live } from "./live.js";
import { numbersPart } from "./numbers.js";
import {
  badge,
  byName,
  count,
  duration,
  heading,
  marks,
  size,
  state,
  time,
  versionOf,
  visible,
} from "./words.js";

const VERSIONS_SHOWN = 25;

function drawBuilds(builds) {
  const rows = builds.map((build) => [
    link(build.ref, build.ref, { tab: "log" }),
    badge(build.phase, ["waiting", "queued"].includes(build.phase) ? "idle" : "busy"),
    duration(build.seconds),
    h("span.clip.output", {}, visible(build.output || build.detail || "")),
  ]);
  return rows.length > 0 && card("Under way", table(["Version", "Phase", "#For", "Now"], rows));
}

function drawArtifacts(artifacts) {
  const rows = artifacts
    .toSorted(byName)
    .map(({ artifact, versions, latest, ready }) => [
      link(artifact),
      latest ? link(latest.ref, versionOf(latest.ref)) : "–",
      latest && state(latest),
      ready ? link(ready, versionOf(ready)) : "–",
      versions,
      latest?.files?.toLocaleString("en"),
      size(latest?.bytes),
      time(latest?.created),
    ]);
  return card(
    "Names",
    table(["Name", "Latest", "State", "Ready", "#Versions", "#Files", "#Size", "Registered"], rows),
  );
}

export function overviewPage({ path }, signal) {
  const load = async () =>
    (await get("artifacts", signal)).artifacts.filter(({ artifact }) => artifact.startsWith(path));
  const nothing = () =>
    empty(
      `There are no ${path || "versions"} yet. In a repository with a vercd.yaml, run:`,
      "vercd register",
    );
  return [
    heading(path || "Overview"),
    !path &&
      h(
        "div.bounded",
        {},
        graphCard(
          "The latest versions, and what they are made of",
          () => get("graph", signal),
          signal,
        ),
      ),
    !path && live(signal, () => daemon.status?.builds ?? [], drawBuilds, "status"),
    live(signal, load, (artifacts) =>
      artifacts.length > 0 ? drawArtifacts(artifacts) : nothing(),
    ),
  ];
}

function drawVersions(versions, { path, values }) {
  const shown = values.versions === "all" ? versions : versions.slice(0, VERSIONS_SHOWN);
  const rows = shown.map((version) => [
    link(version.ref, versionOf(version.ref)),
    state(version),
    marks(version),
    version.files?.toLocaleString("en"),
    size(version.bytes),
    time(version.created),
    version.by,
  ]);
  return card(
    count(versions.length, "version"),
    table(["Version", "State", "Marks", "#Files", "#Size", "Registered", "By"], rows),
    shown.length < versions.length &&
      h("p", {}, link(path, "Show them all", { ...values, versions: "all" })),
  );
}

export function artifactPage(route, signal) {
  return [
    heading(route.path),
    live(
      signal,
      () => versionsOf(route.path, signal),
      (versions) => drawVersions(versions, route),
    ),
    numbersPart(route, signal),
  ];
}

function drawReleases(versions) {
  const rows = versions.map((release) => [
    link(release.ref, versionOf(release.ref)),
    release.latest ? badge("latest", "good") : release.lifecycle !== "active" && state(release),
    link(release.model),
    size(release.bytes),
    time(release.created),
    release.by,
  ]);
  return card(
    link(versions[0].artifact),
    table(["Release", "State", "Model", "#Size", "Promoted", "By"], rows),
  );
}

export function releasesPage(route, signal) {
  async function load() {
    const { artifacts } = await get("artifacts", signal);
    const names = artifacts.filter(({ artifact }) => `${artifact}/`.startsWith(`${route.path}/`));
    return Promise.all(names.map(({ artifact }) => versionsOf(artifact, signal)));
  }
  const nothing = () =>
    empty(
      "There are no releases here yet. A validated model becomes one with:",
      "vercd promote models/NAME NAMESPACE/NAME 1.0",
    );
  return [
    heading(route.path),
    live(signal, load, (groups) => (groups.length > 0 ? groups.map(drawReleases) : nothing())),
    route.path.split("/").length === 3 && numbersPart(route, signal),
  ];
}
