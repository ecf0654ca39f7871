import { OPERATORS } from "./operators.js";

export function evaluate(node) {
  if (node.type === "number") return node.value;
  return OPERATORS[node.operator].apply(evaluate(node.left), evaluate(node.right));
}
