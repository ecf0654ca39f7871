// Globs over "/"-separated paths. They are not turned into regular expressions, which could not tell whether two globs
// overlap, and could take for ever on a glob with many stars.

/** `*` among a name's characters, and `**` among a path's names. */
const ANY = Symbol("any");
type Sequence<Item> = readonly (Item | typeof ANY)[];

/** One character, or a test for one. */
type Character = string | ((character: string) => boolean);

/** The ways to read one name. Brackets may be a set of characters, or the name's own, as in `app/[id]`. */
type Name = readonly Sequence<Character>[];

export interface Pattern {
  /** The leading names that have no wildcard. */
  prefix: string[];
  names: Sequence<Name>;
}

const TOKENS = /\\.|./gsu;
const TOKENS_WITH_SETS = /\\.|\[[!^]?[^\]]+\]|./gsu;
const UNESCAPED_WILDCARD = /(?<!\\)[*?]/;

/** A glob whose last name has no wildcard may name a folder, and then covers all that is in it. */
export function compilePattern(glob: string, { mayBeFolder = true } = {}): Pattern {
  const parts = glob.split("/");
  const firstWild = parts.findIndex((part) => /[\\*?[]/.test(part));
  const last = parts.at(-1) ?? "";
  const names = parts.map((part) => (part === "**" ? ANY : compileName(part)));
  if (last === "**") names.push([[ANY]]);
  else if (mayBeFolder && !UNESCAPED_WILDCARD.test(last)) names.push(ANY);
  return { prefix: firstWild < 0 ? parts : parts.slice(0, firstWild), names };
}

/** Returns a test of whether a pattern covers the path. */
export function coversPath(path: string): (pattern: Pattern) => boolean {
  const parts = path.split("/");
  const names = parts.map((part) => [[...part]]);
  return (pattern) =>
    pattern.prefix.every((name, at) => name === parts[at]) && intersect(pattern.names, names, namesIntersect);
}

/** Whether some path could match both. */
export const patternsOverlap = (a: Pattern, b: Pattern): boolean => intersect(a.names, b.names, namesIntersect);

function compileName(name: string): Name {
  const readings = name.includes("[") ? [TOKENS, TOKENS_WITH_SETS] : [TOKENS];
  return readings.map((tokens) => (name.match(tokens) ?? []).map(compileToken));
}

function compileToken(token: string): Character | typeof ANY {
  if (token === "*") return ANY;
  if (token === "?") return () => true;
  if (token.length === 1) return token;
  if (!token.startsWith("[")) return token.replace(/^\\/, "");
  const isNegated = /^\[[!^]./s.test(token);
  const ranges = [...token.slice(isNegated ? 2 : 1, -1).matchAll(/(.)(?:-(.))?/gsu)];
  return (character) => ranges.some(([, from = "", to = from]) => from <= character && character <= to) !== isNegated;
}

const namesIntersect = (a: Name, b: Name): boolean =>
  a.some((one) => b.some((other) => intersect(one, other, charactersIntersect)));

function charactersIntersect(a: Character, b: Character): boolean {
  if (typeof a === "string") return typeof b === "string" ? a === b : b(a);
  return typeof b !== "string" || a(b);
}

/** Whether some list of items matches both sequences. */
function intersect<Item>(a: Sequence<Item>, b: Sequence<Item>, fits: (a: Item, b: Item) => boolean): boolean {
  // `reached[j]` says that the first `i` items of `a` and the first `j` of `b` can match the same list.
  let reached = [true];
  for (let i = 0; ; i++) {
    const next: boolean[] = [];
    for (let j = 0; j < reached.length; j++) {
      if (!reached[j]) continue;
      const [one, other] = [a[i], b[j]];
      if (one === ANY || other === ANY) {
        if (one !== undefined) next[j] = true;
        if (other !== undefined) reached[j + 1] = true;
      } else if (one !== undefined && other !== undefined && fits(one as Item, other as Item)) next[j + 1] = true;
    }
    if (i === a.length) return reached[b.length] === true;
    if (next.length === 0) return false;
    reached = next;
  }
}
