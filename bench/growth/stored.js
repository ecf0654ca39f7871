// Cases in which files and stored things pile up. Each takes a size, and returns the CPU time of each thing that it measures.
import { join } from "node:path";
import { expect } from "vitest";
import { entriesOf } from "../../src/base/glob.ts";
import { connect } from "../../src/store/sqlite.ts";
import { write } from "../../test/support/checkpoints.js";
import { bash, delegate, isolated, occurrences } from "../../test/support/script.js";
import { inReplies, newProject, numbersTo } from "./project.js";

const addedFiles = ({ path }) => entriesOf(path("src")).length;

/** Shows, undoes, redoes and rewinds a prompt that has added that many files. Returns the times of all but the redo. */
async function takeBack(project, files) {
  expect(addedFiles(project)).toBe(files);
  const diff = await project.typed("/diff");
  expect(project.printed()).toContain(`new-${files}`);
  const undo = await project.typed("/undo");
  expect(addedFiles(project)).toBe(0);
  await project.typed("/redo");
  const rewind = await project.typed("/rewind 1");
  expect(addedFiles(project)).toBe(0);
  return [diff, undo, rewind];
}

async function checkpoints(size) {
  const writes = numbersTo(size + 1).flatMap((n) => write(`src/new-${n}`, `${n}\n`).calls);
  const project = await newProject({ main: inReplies(writes) });
  return [await project.prompt(), ...(await takeBack(project, size + 1))];
}

const addFiles = (files) => bash(`mkdir src; for n in $(seq ${files}); do echo $n > src/new-$n; done`);

async function changedFiles(size) {
  const project = await newProject({ main: [addFiles(size + 1)] });
  return [await project.prompt(), ...(await takeBack(project, size + 1))];
}

async function mergedFiles(size) {
  const project = await newProject({ main: [delegate(isolated("child"))], child: [addFiles(size + 1)] });
  const cpuMs = await project.prompt();
  expect(addedFiles(project)).toBe(size + 1);
  return cpuMs;
}

async function keptWorktrees(size) {
  const others = (news, name) => (news.includes("Do your part.") ? write(`src/${name}`, "New.\n") : undefined);
  const project = await newProject({ others });
  const script = `export const meta = { name: "job", description: "A job" };
await parallel(Array.from({ length: ${size + 1} }, (_, n) => () => agent("<<new-" + n + ">> Do your part.", { merge: false })));`;
  project.write(join(project.home, "workflows/job.ts"), script);
  const times = [await project.covey("workflow", "run", "job"), await project.prompt()];
  times.push(await project.covey("worktrees", "--json"));
  const kept = JSON.parse(project.printed());
  expect(kept).toHaveLength(size + 1);
  times.push(await project.covey("worktrees", "merge", kept[0].id));
  expect(addedFiles(project)).toBe(1);
  return [...times, await project.covey("prune", "--older-than", "0")];
}

/** Copies the one stored session with its agent and its prompt, since running so many would take minutes. */
function copySession({ home }, copies) {
  const db = connect(join(home, "covey.db"));
  db.exec(`CREATE TEMP TABLE copies AS SELECT 'copy' || value AS copy FROM json_each('${JSON.stringify(numbersTo(copies))}');
    INSERT INTO sessions (id, cwd, choices, used_at, last_ending)
      SELECT copy, cwd, choices, used_at - 1000, last_ending FROM sessions, copies;
    INSERT INTO agents (id, session, depth, spec, state, outcome, created_at, earlier_ms, first_answer, is_paused)
      SELECT 'main' || copy, copy, depth, spec, state, outcome, created_at, earlier_ms, first_answer, is_paused FROM agents, copies;
    INSERT INTO mail (recipient, kind, body, held, delivered) SELECT 'main' || copy, kind, body, held, delivered FROM mail, copies`);
  db.close();
}

async function sessions(size) {
  const project = await newProject();
  await project.prompt();
  copySession(project, size);
  const times = [await project.prompt(), await project.typed("Go on."), await project.covey("sessions")];
  expect(occurrences(project.printed(), "Do the job.")).toBeGreaterThan(1);
  times.push(await project.covey("ps"), await project.covey("prune", "--older-than", "0"));
  expect(project.printed().replaceAll(",", "")).toContain(`${size + 2} sessions`);
  return times;
}

const each = (thing, ...actions) => actions.map((action) => `${thing}: ${action}`);

export const STORED_CASES = [
  { things: each("checkpoints", "making", "/diff", "/undo", "/rewind"), size: 100, run: checkpoints },
  { things: each("changed files", "one command", "/diff", "/undo", "/rewind"), size: 100, run: changedFiles },
  { things: ["changed files: a merge"], size: 100, run: mergedFiles },
  { things: each("kept worktrees", "keeping", "start", "list", "merge one", "prune"), size: 8, run: keptWorktrees },
  { things: each("sessions", "start", "-c", "list", "ps", "prune"), size: 500, run: sessions },
];
