import { evaluate } from "./evaluate.js";
import { parse } from "./parse.js";
import { print } from "./print.js";
import { tokenize } from "./tokenize.js";

export const calculate = (text) => evaluate(parse(tokenize(text)));

export const format = (text) => print(parse(tokenize(text)));
