import { readFileSync } from "node:fs";
import { countWords } from "./src/count.js";

const args = process.argv.slice(2);
const at = args.indexOf("--top");
const top = at === -1 ? undefined : Number(args.splice(at, 2)[1]);
const [file] = args;
if (!file || (top !== undefined && !(Number.isInteger(top) && top > 0))) {
  console.error("Usage: node cli.js [--top <whole number above zero>] <file>");
  process.exit(2);
}

for (const [word, count] of countWords(readFileSync(file, "utf8")).slice(0, top)) console.log(`${word} ${count}`);
