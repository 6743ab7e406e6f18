// A log, as it is written.
import { encodePath, query, request } from "./api.js";
import { card, h } from "./dom.js";
import { failureNote } from "./live.js";

const MOST_LETTERS = 500_000;
const PAINT_MILLISECONDS = 100;

// As a terminal would leave it: with no colour codes, and the last state of each progress bar.
function tidy(text) {
  return text
    .split("\u001b")
    .map((part, i) => (i > 0 ? part.replace(/^\[[0-9;?]*[A-Za-z]/, "") : part))
    .join("")
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");
}

export function logCard(title, ref, options, signal) {
  const view = h("pre.log", { tabindex: 0, role: "log", "aria-live": "off" });
  const note = h("p.note", {}, options.follow && "Following…");
  let text = "";
  let timer = null;

  function paint() {
    timer = null;
    const isAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 40;
    view.textContent = tidy(text);
    if (isAtEnd) view.scrollTop = view.scrollHeight;
  }

  async function read() {
    const response = await request(`${encodePath(ref)}/log${query(options)}`, signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      text += part.value;
      if (text.length > MOST_LETTERS)
        note.textContent = `This is the end of it; 'vercd log ${ref}' prints it all.`;
      text = text.slice(-MOST_LETTERS);
      if (timer === null) timer = setTimeout(paint, PAINT_MILLISECONDS);
    }
    if (text.length < MOST_LETTERS) note.textContent = text ? "" : "The log is empty.";
  }

  read().catch((failure) => note.replaceWith(failureNote(failure)));
  return card(title, view, note);
}
