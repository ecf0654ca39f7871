#!/usr/bin/env node
import { loadCommand } from "./loader/load-command.ts";

await loadCommand().main(process.argv.slice(2));
