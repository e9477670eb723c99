// Types for the checker alone. The browser never loads this file.

/** An element's attributes. A key that starts with "on" adds an event listener. */
type Attributes = Record<string, string | number | boolean | null | undefined | Listener>;
type Listener = (event: never) => unknown;
/** What an element can be built from. Null, undefined, false and "" are left out. */
type Child = Node | string | number | false | null | undefined | Attributes | Child[];
/** The element that a tag with classes, such as "p.soft", describes. */
type ElementOf<Spec extends string> = Spec extends `${infer Tag}.${string}`
  ? ElementOf<Tag>
  : Spec extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Spec]
    : HTMLElement;

type Params = Record<string, string | number | null | undefined>;
type FormValues = Record<string, string>;
type Method = "GET" | "POST" | "PUT" | "DELETE";

/** One visit to a page, with the means to move on from it. */
interface Visit {
  name: string;
  /** The parameters in the address. */
  params: Partial<FormValues>;
  bots: Api.Bot[];
  /** The chosen bot, unless there is none yet. */
  bot: Api.Bot | undefined;
  link(page: string, params?: Params): string;
  go(page: string, params?: Params): Promise<void>;
  refresh(): Promise<void>;
  /** Repeats the work for as long as this visit lasts. */
  every(seconds: number, work: () => Promise<unknown>): void;
}

/** A visit with a chosen bot. Its routes are those below /api/bots/NAME. */
interface Page extends Visit {
  bot: Api.Bot;
  path(route: string, params?: Params): string;
  get<Route extends keyof Api.Reads>(route: Route, params?: Params): Promise<Api.Reads[Route]>;
  send(method: Method, route: string, body?: object | null, params?: Params): Promise<unknown>;
}

/** What the routes under /api answer, as far as the pages read it. Keep it in step by hand. */
declare namespace Api {
  type Cursor = string | number | null;
  type Paged<Item> = { items: Item[]; next: Cursor };

  interface Reads {
    "/blocks": { blocks: Block[]; rooms: string[]; next: Cursor };
    "/chat": { messages: Entry[]; blocks: Block[] };
    "/context": Context | null;
    "/diff": { parts: Difference[] };
    "/figures": Figures;
    "/form": BotForm;
    "/passages": Paged<Passage>;
    "/people": Paged<ListedAccount>;
    "/person": { accounts: Account[]; latest: Entry[] };
    "/turns": Paged<Turn>;
    "/why": Why;
    "/work": Paged<Job>;
    [route: `/blocks/${string}/history`]: Paged<Change>;
    [route: `/lines/${number}/sources`]: Entry[];
  }

  type JobState = "held" | "parked" | "waiting";
  interface Bot {
    name: string;
    running: boolean;
    paused: boolean;
    model: string | null;
    platforms: Record<string, boolean>;
    problems: string[];
    queue: Record<JobState, number>;
  }
  interface Job {
    id: number;
    kind: string;
    via: string;
    account: string | null;
    reason: string | null;
    created: string;
    name: string;
    scope: string | null;
    question: string;
    reply: string;
    call: { tool: string; arguments: unknown } | null;
    call_id: number | null;
  }
  interface Day {
    day: string;
    calls: number;
    tokens: number;
    usd: number;
    unpriced: number;
    seconds: number | null;
  }
  interface Figures {
    days: Day[];
    moods: { time: string; mood: string; intensity: number }[];
    mood: string;
    accounts: number;
  }

  interface BlockForm {
    label: string;
    description: string;
    value: string;
    limit: number;
    read_only: boolean;
    per_person: boolean;
  }
  interface BotForm {
    version: string;
    persona: string;
    policies: string;
    model: string;
    privacy: "scoped" | "open";
    approval: boolean;
    blocks: BlockForm[];
    tools: string[];
  }

  type Origin = "file" | "operator" | "learned";
  interface Line {
    id: number;
    text: string;
    scope: string;
    origin: Origin;
    turn_id: number | null;
  }
  interface Block {
    label: string;
    description: string;
    size: number;
    limit: number;
    personal: boolean;
    /** The account whose copy of a personal block this is. */
    person: string;
    mood: string | null;
    lines: Line[];
  }
  interface Change {
    number: number;
    /** The number of the change before it, which is 0 for the first. */
    before: number;
    time: string;
    scope: string;
    origin: Origin;
    added: string[];
    removed: string[];
  }
  interface Entry {
    id: number;
    author: string;
    account: string | null;
    name: string | null;
    text: string | null;
    scope: string;
    time: string;
  }
  interface Passage extends Entry {
    tags: string[];
  }
  interface Account {
    key: string;
    name: string;
    communities: string[];
    blocked: boolean;
    remember: boolean;
  }
  interface ListedAccount extends Account {
    entries: number;
    last: string | null;
  }

  /** One line of the stream that answers a chat message. */
  type ChatEvent =
    | { writing: string }
    | { tool: string; arguments: string; failed: boolean }
    | { reply: string | null }
    | { error: string };

  interface Turn {
    id: number;
    kind: string;
    account: string | null;
    name: string | null;
    time: string;
    message: string;
    reply: string;
  }
  interface PromptPart {
    name: string;
    tokens: number;
    text: string;
  }
  interface Context {
    turn: number;
    window: number;
    billed: number;
    parts: PromptPart[];
  }
  interface Difference {
    part: string;
    status: string;
    lines: string[];
  }
  interface Usage {
    models: string[];
    prompt_tokens: number;
    completion_tokens: number;
    usd: number | null;
    seconds: number;
  }
  interface Outcome extends Usage {
    reply: string | null;
    error?: string | null;
    tool_calls: { name: string; arguments: string }[];
  }
  interface Replay {
    original: Outcome;
    replay: Outcome;
    same: boolean;
    changes: Difference[];
  }
  interface LogEntry {
    kind: string;
    person?: string;
    block?: string;
    name?: string;
    audience?: string;
    time?: string;
    text?: string | null;
    arguments?: string;
    result?: string | null;
  }
  interface Memory {
    kind: string;
    block?: string;
    text: string | null;
    audience?: string;
    origin?: string;
    from: { account?: string | null; person?: string | null }[];
  }
  interface Why {
    /** A turn whose trace is gone has no usage. */
    turn: ({ id: number; reply?: string | null } & (Usage | { models?: undefined })) | null;
    post: { platform: string; state: string } | null;
    causes: LogEntry[];
    effects: LogEntry[];
    memories: Memory[] | null;
  }
}
