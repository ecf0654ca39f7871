import { OPERATORS } from "./operators.js";

export function evaluate(node, variables) {
  if (node.type === "number") return node.value;
  if (node.type === "negation") return -evaluate(node.operand, variables);
  if (node.type === "variable") {
    if (!Object.hasOwn(variables, node.name)) throw new Error(`Unknown variable: ${node.name}`);
    return variables[node.name];
  }
  return OPERATORS[node.operator].apply(evaluate(node.left, variables), evaluate(node.right, variables));
}
