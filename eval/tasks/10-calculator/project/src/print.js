import { OPERATORS } from "./operators.js";

/** A node that binds looser than `lowest` gets parentheses. */
export function print(node, lowest = 1) {
  if (node.type === "number") return String(node.value);
  const { precedence } = OPERATORS[node.operator];
  const text = `${print(node.left, precedence)} ${node.operator} ${print(node.right, precedence + 1)}`;
  return precedence < lowest ? `(${text})` : text;
}
