// What the entry points get from `loadProgram`.
export { runCommand } from "./command.ts";
export { needsDemo } from "./demo/needs-demo.ts";
export { exitWith } from "./exit.ts";
