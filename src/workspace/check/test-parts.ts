// Extracts the tests, or the test command, from files that also hold other things.
import { isObject } from "../../base/json.ts";
import { parseManifest, testScriptOf } from "./node-command.ts";

/** Returns `null` if the file has nothing that a change could weaken. */
type PartReader = (text: string) => string | null;

const READERS: [path: RegExp, read: PartReader][] = [
  [/\.rs$/, rustTests],
  [/(^|\/)package\.json$/, packageTests],
  [/(^|\/)(pyproject\.toml|setup\.cfg|tox\.ini)$/, pytestSettings],
  [/(^|\/)(GNUm|[Mm])akefile$/, makeRules],
];

export const testPartReaderFor = (path: string): PartReader | undefined =>
  READERS.find(([pattern]) => pattern.test(path))?.[1];

/** Comments and literals are tokens too, so that a brace in one is not counted. */
const RUST_TOKEN =
  /\/\/.*|\/\*[\s\S]*?(?:\*\/|$)|\br(#*)"[\s\S]*?(?:"\1|$)|"(?:[^"\\]|\\[\s\S])*"?|'(?:[^'\\]|\\.)'|#\[[^\]\n]*\]|[{};]/g;
const RUST_TEST_ATTRIBUTE = /^#\[(cfg\((all\()?test\b|(\w+::)*(rs)?test\b)/;

/** Each item that has a test attribute, with the attributes before that one, such as `#[ignore]`. */
function rustTests(text: string): string | null {
  const items: string[] = [];
  let attributesStart: number | undefined;
  let item: { start: number; depth: number } | undefined;
  for (const { 0: token, index } of text.matchAll(RUST_TOKEN)) {
    if (!item) {
      attributesStart = token.startsWith("#[") ? (attributesStart ?? index) : undefined;
      if (RUST_TEST_ATTRIBUTE.test(token)) item = { start: attributesStart ?? index, depth: 0 };
    } else if (token === "{") item.depth++;
    else if ((token === "}" && --item.depth <= 0) || (token === ";" && item.depth === 0)) {
      items.push(text.slice(item.start, index + 1));
      item = attributesStart = undefined;
    }
  }
  if (item) items.push(text.slice(item.start));
  return items.join("\n") || null;
}

/** The test script, the scripts that it leads to, and the runners' settings. */
function packageTests(text: string): string | null {
  const manifest = parseManifest(text);
  const { scripts, jest, mocha, ava } = manifest;
  if (!testScriptOf(manifest) || !isObject(scripts)) return null;
  const used = new Set(["pretest", "test", "posttest"]);
  for (const name of used)
    for (const word of String(scripts[name] ?? "").split(/[\s;&|"']+/))
      if (Object.hasOwn(scripts, word)) used.add(word);
  return JSON.stringify([[...used].map((name) => scripts[name]), jest, mocha, ava]);
}

/** Never `null`, since a new section can deselect tests. */
function pytestSettings(text: string): string {
  const sections = text.split(/^(?=\[)/m).filter((section) => /^\[(tool[.:])?pytest\b/.test(section));
  return sections.map((section) => section.trim()).join("\n");
}

function makeRules(text: string): string | null {
  return text.match(/^(?:[\w-]+ +)*(?:test|check)(?: +[\w-]+)* *:(?!=).*(?:\n+\t.*)*/gm)?.join("\n") ?? null;
}
