// What a provider's error says is wrong with a request, and so how the request can be repaired.
// Servers word one complaint in many ways, so each test looks for its subject and its fault, not for a sentence.

/** `Repairs` carries these out, apart from `compact`, which is the agent's to do. */
export type Repair =
  | "lower the output cap"
  | "rename the output cap"
  | "compact"
  | "send no reasoning"
  | "always send reasoning"
  | "drop earlier reasoning"
  | "lower the effort"
  | "send no images"
  | "drop earlier images"
  | "reply after results"
  | "no eager streaming";

/** Takes the error's text in lower case, with underscores as spaces. */
type Test = (text: string) => boolean;

const has =
  (...patterns: RegExp[]): Test =>
  (text) =>
    patterns.every((pattern) => pattern.test(text));

const UNSUPPORTED =
  /unsupported|(not|n't|only) (\w+ ){0,2}(support|accept|allow|permit)|no endpoints|unknown|unrecogni[sz]ed|unexpected|extra |not an? (multimodal|vision)/;
const TOO_MUCH =
  /too (long|large|big|many|high)|exceed|(longer|greater|larger|more|less|fewer) than|overflow|at most|maximum|reduce the|\brange\b|(not|n't) fit|is full|\bover the|[<>]=? ?\d/;
const WINDOW = /context[ -](length|size|window|limit)|\bn ctx|max model len|(prompt|sequence) length/;
const INPUT = /\b(context|prompt|inputs?|messages|conversation|history|(?<!invalid |bad )request|payload|tokens?)\b/;
/** Other things that can be exceeded. */
const NOT_SIZE =
  /deadline|time(d )?out|\btook\b|\brate\b|per (sec|min|hour|day)|quota|budget|credit|retries|concurren|please wait|capacity|\bimages?\b|\btools\b|schema/;
const OUTPUT_CAP = /max(imum)? ?(completion|output|new)? ?tokens|(completion|output) tokens/;
const REASONING_FIELD = /reasoning (content|details)|messages.*\breasoning\b/;
const IMAGE = /\b(image|vision|multimodal|mmproj)/;

const isCapTooHigh: Test = (text) =>
  has(OUTPUT_CAP, TOO_MUCH)(text) && !WINDOW.test(text) && !/\b(input|prompt)s?\b/.test(text);

const isOverflow: Test = (text) =>
  has(WINDOW, TOO_MUCH)(text) || (has(INPUT, TOO_MUCH)(text) && !NOT_SIZE.test(text) && !isCapTooHigh(text));

const takesNoImages: Test = (text) => has(IMAGE, UNSUPPORTED)(text) && !/format|media type|mime/.test(text);

/**
 * In the order in which they are tried. A 5xx usually means that the server is in trouble, so it counts as a
 * rejection only in the rows that say so.
 */
const REJECTIONS: { isSaid: Test; repair: Repair; even5xx?: true }[] = [
  { isSaid: isCapTooHigh, repair: "lower the output cap" },
  { isSaid: has(/max completion tokens/, UNSUPPORTED), repair: "rename the output cap" },
  { isSaid: isOverflow, repair: "compact", even5xx: true },
  { isSaid: has(REASONING_FIELD, UNSUPPORTED), repair: "send no reasoning" },
  { isSaid: has(REASONING_FIELD, /missing|required|passed back/), repair: "always send reasoning" },
  {
    isSaid: has(/thinking|thought|reasoning|encrypted/, /signature|block|\bitem\b|encrypted/),
    repair: "drop earlier reasoning",
  },
  { isSaid: has(/effort|\bthink|reasoning/), repair: "lower the effort" },
  { isSaid: takesNoImages, repair: "send no images", even5xx: true },
  { isSaid: has(IMAGE), repair: "drop earlier images" },
  {
    isSaid: has(/\b(roles?|user)\b/, /\b(after|follow\w*|alternate|order)\b/),
    repair: "reply after results",
    even5xx: true,
  },
  { isSaid: has(/eager input streaming/), repair: "no eager streaming" },
];

/** For a bad request that no row explains: these are the parts of a conversation that servers disagree about. */
const LAST_RESORTS: Repair[] = ["drop earlier images", "drop earlier reasoning"];

/** The repairs worth trying for an error with that status and text, the likeliest first. */
export function repairsFor(status: number, said: string): Repair[] {
  if (status === 413) return ["compact"];
  const text = normalized(said);
  const rows = REJECTIONS.filter(({ isSaid, even5xx }) => (status < 500 || even5xx) && isSaid(text));
  return [...rows.map(({ repair }) => repair), ...(status === 400 || status === 422 ? LAST_RESORTS : [])];
}

/** The context window that an overflow error names, if it does. */
export function statedWindow(said: string): number | undefined {
  const beforeNumber = /(?:context (?:length|size|window)|prompt length|token limit)(?: is| of|:)? \(?(\d{4,})/;
  const text = normalized(said).replace(/(?<=\d),(?=\d{3})/g, "");
  const stated = /\b(\d{4,}) maximum/.exec(text) ?? beforeNumber.exec(text);
  return stated ? Number(stated[1]) : undefined;
}

const normalized = (said: string) => said.toLowerCase().replaceAll("_", " ");
