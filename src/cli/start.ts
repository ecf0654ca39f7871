// The entry of `npm start`.
import { loadCommand } from "./loader/load-command.ts";

await loadCommand().start(process.argv.slice(2));
