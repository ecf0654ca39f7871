// What a provider's error says is wrong with a request, and so how the request can be repaired.
// Servers word one complaint in many ways, so each test looks for its subject and its fault, not for a sentence.

/** `Repairs` carries these out, apart from `compact`, which is the agent's to do. */
export type Repair =
  | "lower the output cap"
  | "ask for what the credit covers"
  | "rename the output cap"
  | "compact"
  | "send no reasoning"
  | "always send reasoning"
  | "drop earlier reasoning"
  | "lower the effort"
  | "send no images"
  | "drop earlier images"
  | "reply after results"
  | "shorten call ids"
  | "no eager streaming";

/** Takes the error's text in lower case, with underscores as spaces. */
type Test = (text: string) => boolean;

const has =
  (...patterns: RegExp[]): Test =>
  (text) =>
    patterns.every((pattern) => pattern.test(text));

const UNSUPPORTED =
  /unsupported|(not|n't|only) (\w+ ){0,2}(support|accept|allow|permit)|no endpoints|unknown|unrecogni[sz]ed|unexpected|extra |not an? (multimodal|vision)|missing data/;
const TOO_MUCH =
  /too (long|large|big|many|high)|exceed|(longer|greater|larger|more|less|fewer) than|overflow|at most|maximum|reduce the|range (of|is)|(not|n't) fit|is full|\bover the| [<>]=? \d/;
const WINDOW = /context[ -](length|size|window|limit)|\bn ctx|max model len|(prompt|sequence) length/;
/** Not a validator's words for any wrong value: "Input should be", and the key "input". */
const PROMPT = /\b(prompt|inputs?|messages)\b(?! should|":)/;
const WHOLE_REQUEST =
  /\b(context|conversation|history|payload|tokens|token (limit|count)|request (is |body |size |entity )?too)\b/;
/** Other things that can be exceeded. */
const NOT_SIZE =
  /deadline|time(d )?out|\btook\b|\brate\b|per (sec|min|hour|day)|quota|budget|credit|usage|retries|concurren|queue|please wait|capacity|\bimages?\b|\btools\b|schema|\.id\b/;
const OUTPUT_CAP = /max(imum)? ?(completion|output|new)? ?tokens|(completion|output) tokens/;
const REASONING_FIELD = /reasoning (content|details)|messages.*\breasoning\b/;
/** Not as a part of a model's name, such as "kimi-k2-thinking". */
const EFFORT = /effort|(?<![-\w])(think|reasoning)/;
const IMAGE = /\b(image|vision|multimodal|mmproj)/;

const isCapTooHigh: Test = (text) => has(OUTPUT_CAP, TOO_MUCH)(text) && !PROMPT.test(text);

const isTooLarge =
  (subject: RegExp): Test =>
  (text) =>
    has(subject, TOO_MUCH)(text) && !NOT_SIZE.test(text);

const takesNoImages: Test = (text) => has(IMAGE, UNSUPPORTED)(text) && !/format|media type|mime/.test(text);

/**
 * In the order in which they are tried. A 5xx usually means that the server is in trouble, so it counts as a
 * rejection only in the rows that say so.
 */
const REJECTIONS: { isSaid: Test; repair: Repair; even5xx?: true }[] = [
  { isSaid: isCapTooHigh, repair: "lower the output cap", even5xx: true },
  { isSaid: has(/max completion tokens/, UNSUPPORTED), repair: "rename the output cap" },
  { isSaid: has(WINDOW, TOO_MUCH), repair: "compact", even5xx: true },
  { isSaid: isTooLarge(PROMPT), repair: "compact", even5xx: true },
  { isSaid: isTooLarge(WHOLE_REQUEST), repair: "compact" },
  { isSaid: has(REASONING_FIELD, UNSUPPORTED), repair: "send no reasoning" },
  { isSaid: has(REASONING_FIELD, /missing|required|passed back/), repair: "always send reasoning" },
  {
    isSaid: has(/thinking|thought|reasoning|encrypted/, /signature|block|\bitem\b|encrypted/),
    repair: "drop earlier reasoning",
  },
  { isSaid: takesNoImages, repair: "send no images", even5xx: true },
  { isSaid: has(/\bimage/), repair: "drop earlier images", even5xx: true },
  { isSaid: has(EFFORT), repair: "lower the effort" },
  {
    isSaid: has(/\b(roles?|user)\b/, /\b(after|follow\w*|alternate|order)\b/),
    repair: "reply after results",
    even5xx: true,
  },
  { isSaid: has(/tool.call.{0,5}\bids?\b/, /must|should|length|too long|pattern/), repair: "shorten call ids" },
  { isSaid: has(/eager input streaming/), repair: "no eager streaming" },
];

export interface Remedies {
  /** The likeliest first. */
  repairs: readonly Repair[];
  /** For when no repair or retry has helped. */
  lastResorts: readonly Repair[];
}

/** What is worth trying after an error with that status and text. */
export function remediesFor(status: number, said: string): Remedies {
  const text = normalized(said);
  // These are the parts of a conversation that servers disagree about.
  const lastResorts: Repair[] = [400, 422, 500].includes(status)
    ? ["drop earlier images", "drop earlier reasoning"]
    : [];
  if (status === 413) return { repairs: ["compact"], lastResorts };
  if (status === 402) return { repairs: affordableCap(said) ? ["ask for what the credit covers"] : [], lastResorts };
  // A web page comes from a proxy, which knows nothing of the request.
  if (status === 429 || text.trimStart().startsWith("<")) return { repairs: [], lastResorts: [] };
  const rows = REJECTIONS.filter(({ isSaid, even5xx }) => (status < 500 || even5xx) && isSaid(text));
  return { repairs: rows.map(({ repair }) => repair), lastResorts };
}

/** OpenRouter refuses a cap that the account could not pay for in full. Under 1,000 tokens the account is as good as empty. */
export function affordableCap(said: string): number | undefined {
  const [, tokens] = /can only afford (\d{4,})/.exec(said) ?? [];
  return tokens ? Number(tokens) : undefined;
}

/** The context window that an overflow error names, if it does. */
export function statedWindow(said: string): number | undefined {
  const beforeNumber = /(?:context (?:length|size|window)|prompt length|token limit)(?: is| of|:)? \(?(\d{4,})/;
  const text = normalized(said).replace(/(?<=\d),(?=\d{3})/g, "");
  const stated = /\b(\d{4,}) maximum/.exec(text) ?? beforeNumber.exec(text);
  return stated ? Number(stated[1]) : undefined;
}

const normalized = (said: string) => said.toLowerCase().replaceAll("_", " ");
