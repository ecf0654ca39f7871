import { readFileSync } from "node:fs";
import { countWords } from "./src/count.js";

const [file] = process.argv.slice(2);
if (!file) {
  console.error("Usage: node cli.js <file>");
  process.exit(2);
}

for (const [word, count] of countWords(readFileSync(file, "utf8"))) console.log(`${word} ${count}`);
