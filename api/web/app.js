// The frame of the page: its address, its token, the list of names, and the keys.
import { get, keepLinkToken, keepTypedToken } from "./api.js";
import { address, card, empty, h } from "./dom.js";
import { artifactPage, overviewPage, releasesPage } from "./lists.js";
import { daemon, keepPolling, poll, redraw } from "./live.js";
import { versionPage } from "./version.js";
import { byName, KINDS, kindOf, shortName, standing, versionOf } from "./words.js";

const main = document.querySelector("main");
const names = document.getElementById("names");
const filter = document.getElementById("filter");
let view = new AbortController();
let shownPath = null;

function readAddress() {
  const url = new URL(`http://page/${location.hash.replace(/^#\/*/, "")}`);
  const values = Object.fromEntries(url.searchParams);
  try {
    return { path: decodeURIComponent(url.pathname).replace(/^\/+|\/+$/g, ""), values };
  } catch {
    return { path: url.pathname, values };
  }
}

function tokenPage() {
  const field = h("input", {
    type: "password",
    "aria-label": "Token",
    placeholder: "Token",
    required: true,
    autocomplete: "off",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    keepTypedToken(field.value.trim());
    start();
  };
  return card(
    daemon.failure.message,
    h("p", {}, "Run ", h("code", {}, "vercd ui"), " for a new link, or paste a token here."),
    h("form.controls", { onsubmit }, field, h("button", { type: "submit" }, "Open")),
  );
}

function choosePage(route, signal) {
  const parts = route.path.split("/");
  const nameLength = parts[0] === "production" ? 3 : 2;
  if (daemon.failure?.code === "token") return tokenPage();
  if (route.path === "") return overviewPage(route, signal);
  if (!Object.hasOwn(KINDS, parts[0]) || parts.length > nameLength + 1)
    return empty(`There is no page for ${route.path}.`);
  if (parts.length > nameLength) return versionPage(route, signal);
  if (parts[0] === "production") return releasesPage(route, signal);
  return (parts.length === 1 ? overviewPage : artifactPage)(route, signal);
}

function nameLink({ artifact, latest }, path) {
  const [word, tone] = latest ? standing(latest) : ["no latest version", "idle"];
  return h(
    "a.name",
    {
      href: address(artifact),
      title: `${artifact}: ${word}`,
      "aria-current": `${path}/`.startsWith(`${artifact}/`) && "page",
    },
    h("span.dot", { "data-tone": tone }),
    h("span.clip", {}, shortName(artifact)),
    h("small", {}, latest && versionOf(latest.ref)),
  );
}

function drawNames({ artifacts, path, wanted }) {
  const found = artifacts
    .filter(({ artifact }) => artifact.toLowerCase().includes(wanted))
    .sort(byName);
  if (wanted && found.length === 0) return h("p.note", {}, "No name has that in it.");
  return Object.keys(KINDS).map((kind) => {
    const ofKind = found.filter(({ artifact }) => kindOf(artifact) === kind);
    const title = h("a.kind", { href: address(kind) }, kind === "production" ? "releases" : kind);
    return (ofKind.length > 0 || !wanted) && [title, ofKind.map((item) => nameLink(item, path))];
  });
}

let artifacts = [];

function showNames() {
  redraw(
    names,
    drawNames({ artifacts, path: readAddress().path, wanted: filter.value.trim().toLowerCase() }),
  );
}

async function loadNames() {
  ({ artifacts } = await get("artifacts").catch(() => ({ artifacts })));
  showNames();
}

function showPage() {
  const route = readAddress();
  view.abort();
  view = new AbortController();
  document.title = route.path ? `${route.path} · vercd` : "vercd";
  redraw(main, choosePage(route, view.signal));
  if (shownPath !== null && (shownPath !== route.path || document.activeElement === document.body))
    main.focus({ preventScroll: true });
  scrollTo(0, 0);
  shownPath = route.path;
  showNames();
}

let neededToken = false;

function showStatus() {
  const { status, failure } = daemon;
  const needsToken = failure?.code === "token";
  const problem = document.getElementById("problem");
  const text =
    failure?.message ??
    (status.store_error && `Going by what this machine last knew, since ${status.store_error}`) ??
    "";
  problem.hidden = needsToken || !text;
  if (problem.textContent !== text) problem.textContent = text;
  const store = document.getElementById("store");
  store.title = status?.store ?? "";
  if (store.textContent !== store.title) store.textContent = store.title;
  if (needsToken && !neededToken) showPage();
  neededToken = needsToken;
}

async function start() {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token !== undefined) {
    keepLinkToken(token);
    history.replaceState(null, "", "#/");
  }
  await poll();
  showPage();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const stops = [filter, ...names.querySelectorAll("a.name")];
  const place = stops.indexOf(event.target);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && !event.target.matches("input, select")) filter.select();
  else if (event.key === "Enter" && place === 0) stops[1]?.click();
  else if (step && place >= 0) stops[place + step]?.focus();
  else return;
  event.preventDefault();
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem("theme") || system) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", next === system ? "" : next);
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
}

applyTheme();
daemon.addEventListener("status", showStatus);
daemon.addEventListener("change", loadNames);
filter.addEventListener("input", showNames);
addEventListener("keydown", onKey);
addEventListener("storage", ({ key }) => (key === "token" ? start() : applyTheme()));
addEventListener("hashchange", () => (location.hash.startsWith("#token=") ? start() : showPage()));
document.getElementById("theme").addEventListener("click", switchTheme);
document.getElementById("skip").addEventListener("click", () => main.focus());
await start();
keepPolling();
