// Steps that must answer in JSON.
import { messageOf } from "../../base/errors.ts";
import { schemaProblems } from "../../base/json-schema.ts";

const MOST_CORRECTIONS = 2;

export const withSchema = (prompt: string, schema: object): string =>
  `${prompt}\n\nYour final answer must be only JSON, valid under this JSON Schema:\n${JSON.stringify(schema)}`;

/** Models put JSON in a fence, or between sentences. Empty if there is none. */
function valuesIn(answer: string): unknown[] {
  const fenced = [...answer.matchAll(/^```\w*\n(.*?)^```/gms)].map(([, text]) => text).reverse();
  const enclosed = answer.slice(answer.search(/[{[]/), Math.max(answer.lastIndexOf("}"), answer.lastIndexOf("]")) + 1);
  for (const text of [answer, ...fenced, enclosed]) {
    try {
      return [JSON.parse(text ?? "")];
    } catch {
      // The next may be it.
    }
  }
  return [];
}

export async function checkAnswer(
  answer: string,
  schema: object,
  corrections: number,
): Promise<{ value: unknown } | { sendBack: string } | { fail: string }> {
  const values = valuesIn(answer);
  let problems = ["It is not JSON."];
  try {
    if (values.length > 0) problems = await schemaProblems(schema, values[0]);
  } catch (error) {
    return { fail: `Its schema cannot be applied: ${messageOf(error)}` };
  }
  if (problems.length === 0) return { value: values[0] };
  return corrections < MOST_CORRECTIONS
    ? { sendBack: `your answer must be only JSON that is valid under the schema.\n${problems.join("\n")}` }
    : { fail: `After ${MOST_CORRECTIONS} corrections its answer still does not fit the schema. ${problems.join(" ")}` };
}
