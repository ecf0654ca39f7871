import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { loadTasks } from "./tasks.js";

const USAGE =
  "Usage: npm run eval -- --model <provider/model> [--task <name>]... [--timeout <seconds>] [--keep <folder>]";
const MAX_SECONDS = 86_400;

const FLAGS = {
  model: { type: "string" },
  task: { type: "string", multiple: true, default: [] },
  timeout: { type: "string", default: "600" },
  keep: { type: "string" },
};

export function readOptions(args, env) {
  const { model, task, timeout, keep } = parseFlags(args);
  if (!model?.trim()) throw new Error(`No model was named. Give one with --model.\n${USAGE}`);
  const seconds = Number(timeout);
  if (!(seconds > 0 && seconds <= MAX_SECONDS)) {
    throw new Error(`--timeout is "${timeout}". Give a number of seconds above 0 and up to ${MAX_SECONDS}.`);
  }
  const tasks = chooseTasks(task);
  // npm runs a script at the package's root, and puts the folder where it was typed in INIT_CWD.
  const keepIn = keep === undefined ? null : emptyFolder(resolve(env.INIT_CWD ?? ".", keep));
  return { model, tasks, timeoutMs: seconds * 1000, keepIn };
}

function parseFlags(args) {
  try {
    return parseArgs({ args, options: FLAGS }).values;
  } catch (error) {
    throw new Error(`${error.message}\n${USAGE}`);
  }
}

function chooseTasks(wanted) {
  const tasks = loadTasks();
  const names = tasks.map(({ name }) => name);
  const unknown = wanted.find((name) => !names.includes(name));
  if (unknown !== undefined) throw new Error(`There is no task "${unknown}". Use one of ${names.join(", ")}.`);
  return wanted.length > 0 ? tasks.filter(({ name }) => wanted.includes(name)) : tasks;
}

function emptyFolder(path) {
  if (existsSync(path) && readdirSync(path).length > 0) {
    throw new Error(`${path} is not empty. Give --keep a new or empty folder.`);
  }
  mkdirSync(path, { recursive: true });
  return path;
}
