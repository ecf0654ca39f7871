// What a workflow script sees. Keep this file beside your scripts for your editor: covey workflow types > workflow.d.ts

interface StepOptions {
  /** Shown in the view. By default the start of the prompt. */
  label?: string;
  /** Such as "explorer", "reviewer" or "coder". */
  role?: string;
  model?: string;
  /** With a worktree its changes are merged when it succeeds, and it fails if they cannot be. */
  isolation?: "none" | "worktree" | "remote";
  /** Globs for the files that it may change. */
  files?: string[];
  /** Runs it this many times, from 2 to 8, each in a worktree. Only the best attempt is merged. */
  attempts?: number;
  /** Tests its tests, and has a verifier read its change before the merge. */
  verify?: boolean;
  /** A JSON Schema. The answer is then a value that is valid under it, after up to two corrections. */
  schema?: object;
}

/** Works in a worktree that is kept and never merged. `patch` is the path of its diff, if it changed anything. */
declare function agent<Answer = string>(
  prompt: string,
  options: StepOptions & { merge: false },
): Promise<{ answer: Answer; patch: string | null }>;
/** Runs one agent, and resolves with its answer. Rejects if it fails. */
declare function agent<Answer = string>(prompt: string, options?: StepOptions): Promise<Answer>;

/** Results in order, with `null` for a failure. */
declare function parallel<Result>(thunks: (() => Result | Promise<Result>)[]): Promise<(Result | null)[]>;

type Stage<Previous, Item, Next> = (previous: Previous, item: Item, index: number) => Next | Promise<Next>;

/** Each item goes through the stages by itself. The first stage's `previous` is the item. A failure gives `null`. */
declare function pipeline<Item, A>(items: Item[], a: Stage<Item, Item, A>): Promise<(A | null)[]>;
declare function pipeline<Item, A, B>(
  items: Item[],
  a: Stage<Item, Item, A>,
  b: Stage<A, Item, B>,
): Promise<(B | null)[]>;
declare function pipeline<Item>(items: Item[], ...stages: Stage<unknown, Item, unknown>[]): Promise<unknown[]>;

/** The steps that start from here on belong to it. */
declare function phase(title: string): void;
declare function log(...parts: unknown[]): void;

/** Parsed if it is JSON, else text. `undefined` if none were given. */
declare const args: unknown;

/** In tokens, or in US dollars. They count the steps that have ended. Without a budget, `Infinity` remains. */
declare const budget: {
  spent(unit?: "tokens" | "usd"): number;
  remaining(unit?: "tokens" | "usd"): number;
};

/** Runs a saved script inside this run. That one cannot run another. */
declare function workflow<Result = unknown>(name: string, args?: unknown): Promise<Result>;
