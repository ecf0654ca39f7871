// Tool calls that a model wrote into its text, because its server did not recognise them.
import { isObject, parseJson } from "../base/json.ts";
import { toolMeant } from "../roles/tool-names.ts";
import { anyOf, type Span, spansOutsideCode, TO_THE_END } from "./markup.ts";

export interface WrittenCall {
  name: string;
  input: string;
}

/** Each with what must follow it, so that a sentence about a tag is not taken for a call. */
export const CALL_OPENING = anyOf(
  /<(?<tag>(?:\w+:)?(?:tool[_-]?(?:calls?|use)|function[_-]?calls?))>(?=\s*(?:[[{<`]|[\w.-]+\s*[<({]|[\w.-]+$))/,
  /<(?<list>tools)>(?=\s*[[{])/,
  /<(?<call>function|invoke)(?:=| name=")[\w.-]+"?>(?=\s*(?:<parameter[= ]|\{|<\/))/,
  /\[TOOL_(?:CALLS|REQUEST)\](?=\s*(?:[[{]|[\w.-]+[[{]))/,
  /<[|｜](?:python_tag|tool[_▁]calls?[\w▁]*|DSML[|｜]\w+)[|｜]?>(?!\s+[a-z]+\s)/,
  /<\|channel\|>\w+ to=/,
  // Small models make up a tag of their own.
  /^(?<left>[<[])(?<madeUp>[\w-]+[>\]])(?=\s*\[?\s{0,9}\{\s*"name":\s*"[\w.-]+",\s*"arguments")/,
  // These two are calls only if they name a tool.
  /^(?=\[?\s{0,9}\{\s*(?:"type":\s*"function",\s*)?"name":\s*"(?<named>[\w.-]+)",\s*"(?:arguments|parameters)")[[{]/,
  /^<(?<element>\w+)>(?=\s*<\w+>)/,
);

const FENCED = /^```\w*\n(.*)\n```$/s;

function spansIn(text: string, tools: readonly string[]): Span[] {
  return spansOutsideCode(text, CALL_OPENING, ({ groups: { tag, list, call, left, madeUp, named, element } = {} }) => {
    if (madeUp) return `${left}/${madeUp}`;
    if (named) return toolMeant(named, tools) ? TO_THE_END : null;
    // Other agents' one-word names, such as "list" and "view", are ordinary XML too.
    if (element)
      return tools.includes(element) || (element.includes("_") && toolMeant(element, tools)) ? TO_THE_END : null;
    const name = tag ?? list ?? call;
    return name ? `</${name}>` : TO_THE_END;
  });
}

/** A fence around the whole reply does not make it an example. */
function unfenced(text: string): string {
  const [, inside] = FENCED.exec(text.trim()) ?? [];
  return inside === undefined || /^```/m.test(inside) ? text.trim() : inside;
}

/** Whether the text holds a call in any form, readable or not. */
export const holdsTaggedCall = (text: string, tools: readonly string[]): boolean =>
  spansIn(unfenced(text), tools).length > 0;

/**
 * The calls that end a text, and what comes before them. It is `null` unless every one can be read and nothing else
 * follows the first: such text is either about a quoted call, or made up in place of its result.
 */
export function takeTaggedCalls(
  whole: string,
  tools: readonly string[],
): { text: string; calls: WrittenCall[] } | null {
  const text = unfenced(whole);
  const spans = spansIn(text, tools);
  if (spans.length === 0 || spans.some(({ end }, at) => text.slice(end, spans[at + 1]?.start).trim())) return null;
  const found = spans.map(({ start, end, inner, match }) => {
    const span = text.slice(start, end);
    // A chat template may have written the opening tag.
    return match.groups?.named
      ? callsInJson(span.replace(/<\/tool_call>$/, ""))
      : (callsInJson(inner) ?? callsInXml(span));
  });
  if (!found.every((calls) => calls !== null)) return null;
  return { text: text.slice(0, spans[0]?.start).trimEnd(), calls: found.flat() };
}

/** `{"name": …, "arguments": {…}}`, a list of them, or one on each line. */
function callsInJson(text: string): WrittenCall[] | null {
  const json = unfenced(text);
  const calls = [parseJson(json) ?? parseJson(`[${json.replace(/\n+/g, ",")}]`)].flat().map((item) => {
    const call = isObject(item) && isObject(item.function) ? item.function : item;
    if (!isObject(call) || typeof call.name !== "string") return null;
    const { name, ...rest } = call;
    const given = rest.arguments ?? rest.parameters ?? rest.args ?? rest.input ?? rest;
    return { name, input: typeof given === "string" ? given : JSON.stringify(given) };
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
  const opening = new RegExp(`<(${tags})(?:=| name=)["']?([\\w.-]+)(?:["' ][^<>]*)?>`, "g");
  const elements: [string, string][] = [];
  for (let match = opening.exec(text); match; match = opening.exec(text)) {
    const end = text.indexOf(`</${match[1]}>`, opening.lastIndex);
    if (end < 0) return null;
    elements.push([match[2] ?? "", text.slice(opening.lastIndex, end)]);
    opening.lastIndex = end;
  }
  return elements;
}
