// What `npm start` runs: Covey itself, which offers the demo to someone without a key. With no terminal, the demo runs.
import { loadProgram } from "./load-program.ts";

const { exitWith, needsDemo, runCommand } = loadProgram(import.meta.url);
const args = process.argv.slice(2);
await exitWith(await runCommand(args.length === 0 && (await needsDemo()) ? ["demo"] : args));
