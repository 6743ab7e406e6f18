// Parts of the page that follow the store.
import { get } from "./api.js";
import { address, h } from "./dom.js";

const POLL_MILLISECONDS = 1000;
// These say what state a version is in; nothing went wrong.
const EXPECTED = ["not_yet", "gone"];

// It sends "status" after each poll, and "change" when a version may have changed.
export const daemon = Object.assign(new EventTarget(), { status: null, failure: null });

export async function poll() {
  const describe = ({ status, failure }) =>
    JSON.stringify([
      failure?.code,
      status?.log_entries,
      status?.store_error,
      status?.builds.map((build) => [build.ref, build.phase]),
    ]);
  const result = await get("status").then(
    (status) => ({ status, failure: null }),
    (failure) => ({ failure }),
  );
  const before = describe(daemon);
  Object.assign(daemon, result);
  daemon.dispatchEvent(new Event("status"));
  if (!daemon.failure && describe(daemon) !== before) daemon.dispatchEvent(new Event("change"));
}

export async function keepPolling() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (!document.hidden && daemon.failure?.code !== "token") await poll();
  }
}

export function failureNote(failure) {
  return h(
    EXPECTED.includes(failure.code) ? "div.empty" : "div.failure",
    {},
    h("p", {}, failure.message),
  );
}

// Replaces what box holds, and keeps the reader's place in it.
export function redraw(box, content) {
  const scrolled = [...box.querySelectorAll(".scroll")].map((part) => [
    part.scrollLeft,
    part.scrollTop,
  ]);
  const twins = (element) =>
    [...box.querySelectorAll("a, button, input, select")].filter(
      (other) =>
        other.tagName === element.tagName &&
        other.getAttribute("href") === element.getAttribute("href"),
    );
  const focused = document.activeElement;
  const place = twins(focused).indexOf(focused);
  box.replaceChildren(...h("div", {}, content).childNodes);
  for (const [i, part] of box.querySelectorAll(".scroll").entries()) {
    if (scrolled[i]) part.scrollTo(...scrolled[i]);
  }
  twins(focused)[place]?.focus({ preventScroll: true });
}

// An element that shows draw(await load()), anew whenever that gives other data, until signal
// aborts. draw also gets a signal that aborts when its work is replaced.
export function live(signal, load, draw, event = "change") {
  const box = h("div.live", {}, h("p.loading", {}, "Loading…"));
  let shown = null;
  let drawn = new AbortController();
  let wanted = 0;

  function show(key, make) {
    if (key === shown || signal.aborted) return;
    drawn.abort();
    drawn = new AbortController();
    redraw(box, make(drawn.signal));
    shown = key;
  }

  async function refresh() {
    if (wanted++ > 0) return;
    while (wanted > 0 && !signal.aborted) {
      wanted = 1;
      try {
        const data = await load();
        show(JSON.stringify(data), (inner) => draw(data, inner));
      } catch (failure) {
        // The banner tells of a daemon that has gone; what was on the page stays.
        if (shown === null || failure.code !== "unreachable")
          show(failure.message, () => failureNote(failure));
      }
      wanted--;
    }
  }

  daemon.addEventListener(event, refresh, { signal });
  signal.addEventListener("abort", () => drawn.abort());
  refresh();
  return Object.assign(box, { refresh });
}

// As live, for a part with controls of its own. draw gets a function that changes the route's
// values, which then show in the address without the rest of the page being drawn again.
export function adjustable(route, signal, load, draw) {
  const adjust = (values) => {
    Object.assign(route.values, values);
    history.replaceState(null, "", address(route.path, route.values));
    box.refresh();
  };
  const box = live(
    signal,
    async () => [await load(), route.values],
    ([data]) => draw(data, adjust),
  );
  return box;
}
