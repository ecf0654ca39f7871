import { evaluate } from "./evaluate.js";
import { parse } from "./parse.js";
import { print } from "./print.js";
import { tokenize } from "./tokenize.js";

export const calculate = (text, variables = {}) => evaluate(parse(tokenize(text)), variables);

export const format = (text) => print(parse(tokenize(text)));
