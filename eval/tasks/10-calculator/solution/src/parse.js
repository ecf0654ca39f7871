import { NEGATION_PRECEDENCE, OPERATORS } from "./operators.js";

export function parse(tokens) {
  let at = 0;

  function operand() {
    const token = tokens[at++];
    if (token?.type === "number" || token?.type === "variable") return token;
    if (token?.type === "-") return { type: "negation", operand: expression(NEGATION_PRECEDENCE) };
    if (token?.type !== "(") throw new Error("Expected an operand");
    const inner = expression(1);
    if (tokens[at++]?.type !== ")") throw new Error("Expected )");
    return inner;
  }

  function expression(lowest) {
    let left = operand();
    while (OPERATORS[tokens[at]?.type]?.precedence >= lowest) {
      const operator = tokens[at++].type;
      const { precedence, groupsRight } = OPERATORS[operator];
      left = { type: "binary", operator, left, right: expression(groupsRight ? precedence : precedence + 1) };
    }
    return left;
  }

  const tree = expression(1);
  if (at < tokens.length) throw new Error("Expected an operator");
  return tree;
}
