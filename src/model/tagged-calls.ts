// Tool calls that a model wrote into its text, because its server did not recognise them.
import { isObject, parseJson } from "../base/json.ts";
import { type Span, spansOutsideCode } from "./markup.ts";

export interface WrittenCall {
  name: string;
  input: string;
}

/** Each with what must follow it, so that a sentence about a tag is not taken for a call. */
const OPENING = new RegExp(
  [
    /<(?<tag>tool[_-]?(?:calls?|use)|function[_-]?calls?|minimax:tool_call)>(?=\s*(?:[[{<`]|[\w.-]+\s*[<({]|[\w.-]+\s*$))/,
    /<(?<bare>function|invoke)(?:=| name=")[\w.-]+"?>/,
    /\[TOOL_(?:CALLS|REQUEST)\](?=\s*(?:[[{]|[\w.-]+[[{]))/,
    /<[|｜](?:python_tag|tool[_▁]calls?[\w▁]*)[|｜]?>(?!\s+[a-z]+\s)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "i",
);

const FENCED = /^```\w*\n(.*)\n```$/s;

const spansIn = (text: string): Span[] =>
  spansOutsideCode(text, OPENING, ({ groups }) => {
    const name = groups?.tag ?? groups?.bare;
    return name && `</${name}>`;
  });

/** A fence around the whole reply does not make it an example. */
function unfenced(text: string): string {
  const [, inside] = FENCED.exec(text.trim()) ?? [];
  return inside === undefined || /^```/m.test(inside) ? text : inside;
}

/** Whether the text holds a call in any form, readable or not. */
export const holdsTaggedCall = (text: string): boolean => spansIn(unfenced(text)).length > 0;

/** The calls in a text and what is left of it, or `null` unless it has calls and every one can be read. */
export function takeTaggedCalls(
  whole: string,
  tools: readonly string[],
): { text: string; calls: WrittenCall[] } | null {
  const text = unfenced(whole);
  const spans = spansIn(text);
  if (spans.length === 0) {
    // Without a tag, only a tool's name tells a call from an answer in JSON.
    const calls = callsInJson(text, true);
    return calls?.every(({ name }) => tools.includes(name)) ? { text: "", calls } : null;
  }
  const found = spans.map(({ start, end, inner }) => callsInJson(inner, false) ?? callsInXml(text.slice(start, end)));
  if (!found.every((calls) => calls !== null)) return null;
  // What follows a call was written without its result, so it is made up.
  return { text: text.slice(0, spans[0]?.start).trimEnd(), calls: found.flat() };
}

/** `{"name": …, "arguments": {…}}`, or a list of them. */
function callsInJson(text: string, needsArguments: boolean): WrittenCall[] | null {
  const calls = [parseJson(unfenced(text))].flat().map((item) => {
    const call = isObject(item) && isObject(item.function) ? item.function : item;
    if (!isObject(call) || typeof call.name !== "string") return null;
    const { name, type: _, id: __, ...rest } = call;
    const given = rest.arguments ?? rest.parameters ?? rest.args ?? rest.input;
    if (needsArguments && (given === undefined || Object.keys(rest).length > 1)) return null;
    return { name, input: typeof given === "string" ? given : JSON.stringify(given ?? rest) };
  });
  return calls.length > 0 && calls.every((call) => call !== null) ? calls : null;
}

/** `<function=read><parameter=path>a</parameter></function>`, or the same with `<invoke name="read">`. */
function callsInXml(text: string): WrittenCall[] | null {
  const calls = elementsIn(text, "function|invoke")?.map(([name, body]) => {
    if (isObject(parseJson(body))) return { name, input: body };
    const parameters = elementsIn(body, "parameter");
    if (!parameters || (parameters.length === 0 && body.trim())) return null;
    // The line breaks next to the tags are layout.
    const values = parameters.map(([key, value]) => [key, value.replace(/^\n|\n$/g, "")]);
    return { name, input: JSON.stringify(Object.fromEntries(values)) };
  });
  return calls?.length && calls.every((call) => call !== null) ? calls : null;
}

/** The name and content of each such element; `null` if one is not closed. */
function elementsIn(text: string, tags: string): [name: string, content: string][] | null {
  const opening = new RegExp(`<(${tags})(?:=| name=")([\\w.-]+)"?>`, "g");
  const elements: [string, string][] = [];
  for (let match = opening.exec(text); match; match = opening.exec(text)) {
    const end = text.indexOf(`</${match[1]}>`, opening.lastIndex);
    if (end < 0) return null;
    elements.push([match[2] ?? "", text.slice(opening.lastIndex, end)]);
    opening.lastIndex = end;
  }
  return elements;
}
