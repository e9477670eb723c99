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
/** Brings one part of a page up to date: after an action, or else because it is time. */
type Watcher = (isPoll: boolean) => Promise<void>;

/** One visit to a page, with the means to move on from it. */
interface Visit {
  name: string;
  /** The parameters in the address. */
  params: Partial<FormValues>;
  /** The chosen bot, unless there is none yet. */
  bot: Api.Bot | undefined;
  link(page: string, params?: Params): string;
  go(page: string, params?: Params): Promise<void>;
  /** Changes the parameters in the address, and leaves the page as it is. */
  replaceAddress(params: Params): void;
  /** Has a part of the page kept up to date for as long as this visit lasts. */
  watch(watcher: Watcher): void;
  /** Brings the page up to date now. */
  update(): Promise<void>;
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
    "/blocks": { blocks: Block[]; rooms: string[]; view: string | null; next: Cursor };
    "/chat": { messages: Said[]; last_turn: number | null; blocks: Block[] };
    "/digests": Paged<Entry>;
    "/context": Context | null;
    "/diff": { parts: Difference[] };
    "/figures": Figures;
    "/form": BotForm;
    "/passages": Paged<Passage>;
    "/people": Paged<ListedAccount>;
    "/person": Person;
    "/person/undo": { messages: number; going: string[]; returning: string[] };
    "/reception": Reception;
    "/reflection": Paged<Reflected>;
    "/review": ReviewItem[];
    "/review/corrections": Correction[];
    "/review/item": OpenItem;
    "/review/topics": Topic[];
    "/stories": Story[];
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
    queue: Record<JobState | "scheduled", number>;
    health: Health | null;
  }
  interface Health {
    state: "running" | "degraded" | "failing" | "paused";
    causes: { text: string; stops_replies: boolean }[];
    waiting: number;
    longest_waiting: { account: string; name: string; since: string }[];
  }
  interface Job {
    id: number;
    kind: string;
    via: string;
    state: JobState | "paused";
    room: string | null;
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
    /** Its label in the file, or "" if it is new. */
    saved_as: string;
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
    model_keys: string[];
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
    label: string;
    origin: Origin;
    /** On whose word a learned line was written. */
    role: "operator" | "staff" | "person" | "bot";
    account: string | null;
    name: string;
    said: string;
    created: string;
    turn_id: number | null;
  }
  interface Reflected extends Line {
    replaced: Line[];
    current: boolean;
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
    /** The account that a note is about. */
    subject: string | null;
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
  interface Person {
    accounts: Account[];
    notes: Entry[];
    latest: Entry[];
  }

  /** A message or reply in a chat. One with no text stands for a reply that was never posted. */
  interface Said {
    key: string;
    author: string;
    text: string | null;
    state: string | null;
    reason: string | null;
  }
  /** One line of the stream that answers a chat message. */
  type ChatEvent =
    | { id: string }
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
    state: string | null;
    traced: boolean;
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
    change: string;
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
    id?: string;
    kind: string;
    block?: string;
    text: string | null;
    audience?: string;
    origin?: string;
    from: { account?: string | null; person?: string | null }[];
  }
  interface Why {
    /** A turn whose trace is gone has no usage. */
    turn:
      | ({ id: number; reply?: string | null; state: string | null } & (
          | Usage
          | { models?: undefined }
        ))
      | null;
    post: { platform: string; state: string } | null;
    causes: LogEntry[];
    effects: LogEntry[];
    memories: Memory[] | null;
    silence?: { explanation: string } | null;
  }

  interface Reception {
    replies: number;
    liked: number;
    disliked: number;
    corrected: number;
    unanswered: number;
    open: number;
  }
  interface ReviewItem {
    id: string;
    turn: number | null;
    reasons: string[];
    question: string;
    reply: string | null;
    time: string;
    account: string | null;
    name: string;
    audience: string;
    room: string | null;
    link: string | null;
    likes: number;
    dislikes: number;
    remarks: { name: string; account: string | null; text: string }[];
    /** The operator's. */
    answer: string | null;
    handled: boolean;
  }
  interface OpenItem extends ReviewItem {
    /** Those that may be given the operator's answer, narrowest first. */
    audiences: string[];
    state: string | null;
    why: Why;
  }
  interface Topic {
    label: string;
    count: number;
    people: number;
    items: ReviewItem[];
  }
  interface Correction {
    kind: string;
    where: string;
    before: string | null;
    after: string | null;
    time: string;
    replies: ReviewItem[];
  }
  interface StoryDraft {
    text: string;
    notice: string;
  }
  interface StoryStep {
    step: string;
    reply: string | null;
    checks: { kind: string; expected: string; status: string; detail: string }[];
  }
  interface Story {
    name: string;
    status: string;
    time: string | null;
    error: string | null;
    cost?: string;
    steps: StoryStep[];
  }
}
