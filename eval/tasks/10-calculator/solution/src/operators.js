export const NEGATION_PRECEDENCE = 3;

export const OPERATORS = {
  "+": { precedence: 1, apply: (a, b) => a + b },
  "-": { precedence: 1, apply: (a, b) => a - b },
  "*": { precedence: 2, apply: (a, b) => a * b },
  "/": { precedence: 2, apply: (a, b) => a / b },
  "^": { precedence: 4, groupsRight: true, apply: (a, b) => a ** b },
};
