import { NEGATION_PRECEDENCE, OPERATORS } from "./operators.js";

/** A node that binds looser than `lowest` gets parentheses. */
export function print(node, lowest = 1) {
  if (node.type === "number") return String(node.value);
  if (node.type === "variable") return node.name;
  const enclose = (text, precedence) => (precedence < lowest ? `(${text})` : text);
  if (node.type === "negation") return enclose(`-${print(node.operand, NEGATION_PRECEDENCE)}`, NEGATION_PRECEDENCE);
  const { precedence, groupsRight } = OPERATORS[node.operator];
  // An exponent may be a negation without parentheses.
  const [left, right] = groupsRight ? [precedence + 1, NEGATION_PRECEDENCE] : [precedence, precedence + 1];
  return enclose(`${print(node.left, left)} ${node.operator} ${print(node.right, right)}`, precedence);
}
