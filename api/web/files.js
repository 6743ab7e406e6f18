// A version's folders and files. Paths stay percent-encoded, since names are bytes.
import { get } from "./api.js";
import { address, card, facts, h, link, table } from "./dom.js";
import { failureNote, live } from "./live.js";
import { downloadButton, fileRoute, isImage, picture, preview } from "./preview.js";
import { size, visible } from "./words.js";

const PAGE = 50;
const THUMBNAIL_BYTES = 2 * 1024 * 1024;

function readable(part) {
  const bytes = part
    .match(/%[0-9a-f]{2}|./gis)
    .map((item) => (item.length > 1 ? Number.parseInt(item.slice(1), 16) : item.charCodeAt(0)));
  return visible(new TextDecoder().decode(Uint8Array.from(bytes)));
}

function crumbs({ ref, tab }, path) {
  const parts = path.split("/").filter(Boolean);
  const step = (part, i) => [
    h("span.slash", {}, "/"),
    link(ref, readable(part), { tab, path: parts.slice(0, i + 1).join("/") }),
  ];
  return [link(ref, tab === "code" ? "Code" : "Files", { tab }), parts.map(step)];
}

// One at a time, so that the browser keeps connections for the rest of the page.
function drawThumbnails({ ref, tab }, entries, signal) {
  const images = entries.filter((entry) => isImage(entry) && entry.size <= THUMBNAIL_BYTES);
  const frames = images.map((entry) =>
    h("a", {
      href: address(ref, { tab, path: entry.path }),
      tabindex: -1,
      title: visible(entry.name),
    }),
  );
  (async () => {
    for (const [i, entry] of images.entries()) {
      frames[i].append((await picture({ ref, tab }, entry, 160, signal).catch(() => null)) ?? "?");
    }
  })();
  return frames.length > 0 && h("div.thumbnails", {}, frames);
}

function drawFolder({ ref, entry, entries, total, next }, tab, start, signal) {
  if (total === 0) return h("p.note", {}, "The folder is empty.");
  const rows = entries.map((item) => [
    [
      link(ref, h("bdi", {}, visible(item.name), item.type === "folder" && "/"), {
        tab,
        path: item.path,
      }),
      item.target && h("span.note", {}, ` → ${visible(item.target)}`),
      item.executable && h("span.mark", {}, "executable"),
    ],
    item.type === "file" && size(item.size),
  ]);
  const turn = (text, after) => link(ref, text, { tab, path: entry.path, after });
  return [
    drawThumbnails({ ref, tab }, entries, signal),
    table(["Name", "#Size"], rows),
    total > PAGE &&
      h(
        "p.controls",
        {},
        h(
          "span.note",
          {},
          `${start + 1} to ${start + entries.length} of ${total.toLocaleString("en")}`,
        ),
        start > 0 && turn("Previous", Math.max(start - PAGE, 0)),
        next && turn("Next", next),
      ),
  ];
}

function drawFile({ ref, entry }, tab, signal) {
  const content = h("div.loading", {}, "Loading…");
  preview({ ref, tab }, entry, signal)
    .catch(failureNote)
    .then((shown) => content.replaceWith(h("div", {}, shown)));
  return [
    facts([
      ["Size", size(entry.size)],
      ["SHA-256", entry.sha256 && h("code", {}, entry.sha256)],
    ]),
    content,
    downloadButton({ ref, tab }, entry, signal),
  ];
}

export function filesTab({ path: ref, values }, signal) {
  const { tab } = values;
  const path = (values.path ?? "").replace(/[^\w%./~-]/gu, encodeURIComponent);
  const start = Number.parseInt(values.after, 10) || 0;
  const load = () =>
    get(`${fileRoute({ ref, tab }, "files", path)}&limit=${PAGE}&after=${start}`, signal);
  const draw = (listing, inner) =>
    listing.entry.type === "folder"
      ? drawFolder(listing, tab, start, inner)
      : drawFile(listing, tab, inner);
  return card(crumbs({ ref, tab }, path), live(signal, load, draw));
}
