// Requests to the routes under /api.

const PATIENCE_MILLISECONDS = 10_000;

/** A request that Denizen refused. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * Builds a query string from the parameters that have a value.
 * @param {Params} params
 */
export function query(params = {}) {
  const given = Object.entries(params)
    .map(([name, value]) => [name, String(value ?? "")])
    .filter(([, value]) => value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/** @param {string} name @param {string} route @param {Params} [params] */
export function botPath(name, route, params) {
  return `/bots/${encodeURIComponent(name)}${route}${query(params)}`;
}

/**
 * Sends a request. If it fails, the error's message is written for the operator.
 * @param {Method} method
 * @param {string} path
 * @param {object | null} [body]
 * @param {AbortSignal} [signal]
 */
export async function request(method, path, body, signal) {
  const json = body && {
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`/api${path}`, { method, signal, ...json }).catch(() => {
    throw new Error("Denizen does not answer. Check on `denizen run`.");
  });
  if (!response.ok) throw new Refusal(await reasonFor(response), response.status);
  return response;
}

/**
 * Sends a request, and returns the JSON of its answer.
 * @param {Method} method
 * @param {string} path
 * @param {object | null} [body]
 * @returns {Promise<unknown>}
 */
export async function call(method, path, body) {
  const response = await request(method, path, body);
  return response.status === 204 ? null : response.json();
}

/**
 * Lists the bots. It gives up after a while, since a process that hangs closes no connection.
 * @returns {Promise<Api.Bot[]>}
 */
export async function listBots() {
  return (await request("GET", "/bots", null, AbortSignal.timeout(PATIENCE_MILLISECONDS))).json();
}

/**
 * Adds to a visit the means to call one bot's routes.
 * @param {Visit} visit
 * @param {Api.Bot} bot
 * @returns {Page}
 */
export function withBot(visit, bot) {
  /** @type {Page["path"]} */
  const path = (route, params) => botPath(bot.name, route, params);
  return {
    ...visit,
    bot,
    path,
    get: async (route, params) => (await request("GET", path(route, params))).json(),
    send: (method, route, body, params) => call(method, path(route, params), body),
  };
}

/**
 * Yields each line of a streamed answer, as it arrives.
 * @param {Response} response
 */
export async function* streamedLines(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const { done, value } = await reader.read();
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop() ?? "";
    yield* lines;
  }
}

/** @param {Response} response */
async function reasonFor(response) {
  if (response.status === 401) {
    return "You are signed out. Open the link that `denizen run` printed, in any tab.";
  }
  /** @type {{ detail?: string | { msg: string }[] }} */
  const { detail } = await response.json().catch(() => ({}));
  if (Array.isArray(detail))
    return detail.map((problem) => problem.msg.replace("Value error, ", "")).join("; ");
  return detail || `Denizen answered ${response.status}; its log says why.`;
}
