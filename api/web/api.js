// Calls to the daemon. The page only ever GETs, which changes and builds nothing.

export class Failure extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

// The token of a link can only read, and ends with the daemon; so other tabs may have it too.
export function keepLinkToken(token) {
  sessionStorage.removeItem("token");
  localStorage.setItem("token", token);
}

export function keepTypedToken(token) {
  sessionStorage.setItem("token", token);
}

// path is already encoded.
export async function request(path, signal, headers = {}) {
  const token = sessionStorage.getItem("token") ?? localStorage.getItem("token") ?? "";
  if (!/^[!-~]+$/.test(token)) throw new Failure("token", "This page needs a token.");
  const response = await fetch(`v1/${path}`, {
    signal,
    headers: { ...headers, Authorization: `Bearer ${token}` },
    cache: "no-store",
  }).catch(() => {
    throw new Failure("unreachable", "The daemon does not answer. Run 'vercd ui' for a new link.");
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Failure("token", "That token is no longer good.");
  const { error } = await response.json();
  throw new Failure(error.code, error.message);
}

export async function get(path, signal) {
  return (await request(path, signal)).json();
}

export function encodePath(path) {
  return String(path).split("/").map(encodeURIComponent).join("/");
}

// "?a=1&b=2", without what is empty. An array repeats its key.
export function query(values) {
  const pairs = Object.entries(values).flatMap(([key, value]) =>
    [value].flat().flatMap((item) => (item ? [`${key}=${encodePath(item)}`] : [])),
  );
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

// Every version of a name, the newest first.
export async function versionsOf(under, signal) {
  let versions = [];
  let after = null;
  do {
    const page = await get(`versions${query({ under, after })}`, signal);
    versions = versions.concat(page.versions);
    after = page.next;
  } while (after);
  return versions.sort((a, b) => b.number - a.number);
}
