// A file's content. It becomes text or pixels, and so never a document: SVG and HTML are text.
import { encodePath, request } from "./api.js";
import { h } from "./dom.js";
import { size } from "./words.js";

const TEXT_BYTES = 256 * 1024;
const IMAGE_BYTES = 32 * 1024 * 1024;
const DOWNLOAD_BYTES = 256 * 1024 * 1024;

export function isImage(entry) {
  return (
    entry.type === "file" &&
    entry.size > 0 &&
    entry.size <= IMAGE_BYTES &&
    /\.(png|jpe?g|gif|webp|avif|bmp|pgm|ppm)$/i.test(entry.name)
  );
}

// tree is {ref, tab}: a version's "files", or its "code".
export function fileRoute({ ref, tab }, action, path) {
  return `${encodePath(ref)}/${action}?path=${path}${tab === "code" ? "&code=true" : ""}`;
}

async function fetchFile(tree, entry, signal, headers) {
  return (await request(fileRoute(tree, "content", entry.path), signal, headers)).blob();
}

// Browsers cannot read binary PGM and PPM, which datasets often use. Gives null for anything else.
async function decodeNetpbm(blob) {
  const start = new TextDecoder("latin1").decode(await blob.slice(0, 512).arrayBuffer());
  const header = /^P([56])(?:\s|#.*\n)+(\d+)(?:\s|#.*\n)+(\d+)(?:\s|#.*\n)+(\d+)\s/.exec(start);
  if (!header) return null;
  const [kind, width, height, most] = header.slice(1).map(Number);
  const [channels, depth] = [kind === 6 ? 3 : 1, most > 255 ? 2 : 1];
  const samples = new DataView(await blob.arrayBuffer(), header[0].length);
  if (samples.byteLength < width * height * channels * depth) return null;
  const image = new ImageData(width, height);
  for (let i = 0; i < image.data.length; i++) {
    const at = ((i >> 2) * channels + ((i % 4) % channels)) * depth;
    image.data[i] =
      i % 4 === 3
        ? 255
        : (255 * (depth === 2 ? samples.getUint16(at) : samples.getUint8(at))) / most;
  }
  return image;
}

// A canvas of at most `side` pixels each way, or null if the file is no picture after all.
export async function picture(tree, entry, side, signal) {
  const blob = await fetchFile(tree, entry, signal);
  const bitmap = await decodeNetpbm(blob)
    .then((image) => createImageBitmap(image ?? blob))
    .catch(() => null);
  if (!bitmap) return null;
  const scale = Math.min(1, side / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((length) => Math.ceil(length * scale));
  const label = `${bitmap.width} × ${bitmap.height}`;
  const canvas = h(Math.max(width, height) < 128 ? "canvas.tiny" : "canvas", {
    width,
    height,
    role: "img",
    "aria-label": entry.name,
    title: label,
  });
  canvas.getContext("2d").drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return canvas;
}

export async function preview(tree, entry, signal) {
  if (entry.size === 0) return h("p.note", {}, "The file is empty.");
  const canvas = isImage(entry) && (await picture(tree, entry, 2048, signal));
  if (canvas) return h("div.picture", {}, canvas, h("p.note", {}, `${canvas.title} pixels`));
  const blob = await fetchFile(tree, entry, signal, { Range: `bytes=0-${TEXT_BYTES - 1}` });
  const text = await blob.text();
  if (text.includes("\0")) return h("p.note", {}, "The file is neither text nor a picture.");
  return [
    h("pre.text", { tabindex: 0 }, text),
    entry.size > TEXT_BYTES && h("p.note", {}, `This is its first ${size(TEXT_BYTES)}.`),
  ];
}

export function downloadButton(tree, entry, signal) {
  async function onclick({ target }) {
    try {
      const href = URL.createObjectURL(await fetchFile(tree, entry, signal));
      h("a", { href, download: entry.name }).click();
      signal.addEventListener("abort", () => URL.revokeObjectURL(href));
    } catch (failure) {
      target.after(h("p.warning", {}, failure.message));
    }
  }
  return entry.size <= DOWNLOAD_BYTES && h("button", { type: "button", onclick }, "Download");
}
