// A user's repository with uncommitted work in it, and the checks that it must pass after any fault.
import { mkdirSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { processesWith } from "../../src/process/process-scan.ts";
import { connect } from "../../src/store/sqlite.ts";
import { signal } from "../../test/support/covey-processes.js";
import { createRepositoryWorld } from "../../test/support/repository.js";
import { filesOfAll, stateOf } from "./parts.js";

const OWN_WORK = `echo stashed > mine; git stash -q; git branch other
echo staged > mine; git add mine; echo unstaged >> mine; echo untracked > notes`;
/** A server's watchdog gives it a second to end by itself. */
const DYING_MS = 5000;

/**
 * With `sandboxed`, agents work in the default permission mode, under `sandboxed.rules`. Otherwise they work in `auto`
 * mode, whose commands run outside the sandbox.
 */
export async function createSite({ parts, files, sandboxed, ...options }) {
  const w = await createRepositoryWorld({ ...options, files: { ...filesOfAll(parts, "before"), mine: "", ...files } });
  w.sh(OWN_WORK);
  const gitState = w.gitState();
  const [log, temp] = [join(w.root, "logs", "commands"), join(w.root, "temp")];
  for (const folder of [dirname(log), temp]) mkdirSync(folder);
  Object.assign(w.env, { SOAK_LOG: log, TMPDIR: temp });
  if (sandboxed) {
    const settings = join(w.home, "settings.json");
    const rules = [{ tool: "write", path: `${dirname(log)}/**`, decision: "allow" }, ...sandboxed.rules];
    w.write(settings, { ...JSON.parse(w.read(settings)), sandbox: "require", permissions: { rules } });
  }

  /** Whatever Covey starts inherits this variable. */
  const processes = () => processesWith("SOAK_LOG", log);
  onTestFinished(() => {
    for (const pid of processes()) signal(pid, "SIGKILL");
  });
  const commands = () => w.read(log)?.trimEnd().split("\n") ?? [];
  function expectNoRepeats() {
    const isRepeat = (tag, at, tags) => tags.indexOf(tag) < at;
    expect(commands().filter(isRepeat), "Commands that ran twice").toEqual([]);
  }
  const partsThatAre = (state) => parts.filter((part) => stateOf(part, w.read) === state);

  const ownFiles = { mine: "staged\nunstaged\n", notes: "untracked\n" };
  function editOwnFile() {
    expect(w.read("mine"), "The user's last edit").toBe(ownFiles.mine);
    ownFiles.mine += "edited\n";
    w.write("mine", ownFiles.mine);
  }

  /** Every part is on that side, "before" or "after", and the user's own work is as they left it. */
  function expectFiles(side, otherFiles = {}) {
    expect(w.files()).toEqual({ ...filesOfAll(parts, side), ...ownFiles, ...otherFiles });
    expect(w.gitState()).toBe(gitState);
  }

  function integrity() {
    const database = connect(join(w.env.COVEY_HOME ?? w.home, "covey.db"));
    try {
      return database.prepare("PRAGMA integrity_check").get().integrity_check;
    } finally {
      database.close();
    }
  }

  async function expectNothingLeft() {
    const left = () => processes().map((pid) => w.sh(`ps -o args= -p ${pid} || true`));
    await expect.poll(left, { timeout: DYING_MS, message: "Processes that are left" }).toEqual([]);
    expectNoRepeats();
    expect(await w.kept(), "Kept worktrees").toEqual([]);
    expect(w.sh("git fsck --no-dangling --no-progress 2>&1")).toBe("");
    // Only the refs of removed worktrees may remain, as those expire by themselves.
    expect(w.sh("git for-each-ref --format='%(subject)' refs/covey | sed '/^Removed by Covey: /d'")).toBe("");
    expect(integrity()).toBe("ok");
    const scratches = w.sh(`find ${w.root} -name 'covey-git-*' -prune`);
    expect([scratches, ...readdirSync(temp)], "Temporary files that are left").toEqual([""]);
    expect(w.model.rejected).toEqual([]);
  }

  async function expectAllMerged(otherFiles) {
    await expectNothingLeft();
    expectFiles("after", otherFiles);
  }
  const checks = { expectFiles, expectNoRepeats, expectNothingLeft, expectAllMerged };
  return { ...w, ...checks, parts, commands, partsThatAre, editOwnFile };
}
