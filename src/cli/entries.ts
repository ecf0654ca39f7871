// The two ways into the command's bundle.
import { runCommand } from "./command.ts";
import { exitWith } from "./exit.ts";

export const main = async (args: string[]): Promise<never> => exitWith(await runCommand(args));

/** For `npm start`. Runs Covey as usual, but runs the demo if there are no arguments, no model and no terminal. */
export async function start(args: string[]): Promise<never> {
  const isDemo = args.length === 0 && (await (await import("./demo/needs-demo.ts")).needsDemo());
  return main(isDemo ? ["demo"] : args);
}
