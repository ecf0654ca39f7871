#!/usr/bin/env node
import { loadProgram } from "./load-program.ts";

const { exitWith, runCommand } = loadProgram(import.meta.url);
await exitWith(await runCommand(process.argv.slice(2)));
