import { parse } from "acorn";
import { simple as visit } from "acorn-walk";

/**
 * For `{ ...a, b }`, Node 20 gives each object a hidden class of its own, which slows all code that reads it. With
 * `...null` in front, the literal means the same, and its objects share a class.
 */
export function withFasterSpreads(chunk) {
  const cuts = [];
  visit(parse(chunk, { ecmaVersion: "latest", sourceType: "module" }), {
    ObjectExpression({ properties: [first, second] }) {
      if (second && first.type === "SpreadElement") cuts.push(first.start);
    },
  });
  cuts.sort((a, b) => a - b);
  return [0, ...cuts].map((from, at) => chunk.slice(from, cuts[at])).join("...null,");
}
