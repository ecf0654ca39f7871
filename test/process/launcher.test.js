import { describe, expect, onTestFinished, test } from "vitest";
import { Launcher } from "../../src/process/launcher.ts";

function createLauncher() {
  const launcher = new Launcher();
  onTestFinished(() => launcher.close());
  const tryRun = (words, { env, ...rest } = {}) =>
    launcher.tryRun({ words, cwd: "/", env: { PATH: process.env.PATH, ...env }, input: "", ...rest });
  async function run(words, options) {
    const { code, stdout, stderr } = await tryRun(words, options);
    return { code, stdout: stdout.toString("latin1"), stderr: stderr.toString() };
  }
  return { launcher, tryRun, run, sh: (script, options) => run(["sh", "-c", script], options) };
}

describe.runIf(process.platform === "linux")("the launcher", () => {
  test("passes words, input and output on unchanged", async () => {
    const { run } = createLauncher();
    const words = ["", "it's", "$HOME `x` \\n", "a\nb", "*", "~"];
    expect((await run(["printf", "%s|", ...words])).stdout).toBe(`${words.join("|")}|`);
    const input = `-${String.fromCharCode(...Array(256).keys())}\x001`;
    expect(await run(["cat"], { input })).toEqual({ code: 0, stdout: input, stderr: "" });
    expect((await run(["head", "-c", "1000000", "/dev/zero"])).stdout).toBe("\0".repeat(1_000_000));
  });

  test("gives each program its own variables and folder, from one shell", async () => {
    const { sh } = createLauncher();
    const script = "echo $PPID; echo $A,$B; pwd";
    const first = await sh(script, { env: { A: "1" }, cwd: "/dev" });
    const [shell] = first.stdout.split("\n");
    expect(first.stdout).toBe(`${shell}\n1,\n/dev\n`);
    expect((await sh(script, { env: { B: "'2" } })).stdout).toBe(`${shell}\n,'2\n/\n`);
  });

  test("tells a failure from a program that was killed or could not start", async () => {
    const { sh } = createLauncher();
    expect(await sh("echo no >&2; exit 1")).toEqual({ code: 1, stdout: "", stderr: "no\n" });
    expect((await sh("kill -9 $$")).code).toBeNull();
    expect((await sh("true", { cwd: "/dev/null/missing" })).code).toBeNull();
  });

  test("goes on after its shell is killed, and leaves none when it is closed", async () => {
    const { launcher, sh } = createLauncher();
    await expect(sh("kill -9 $PPID")).rejects.toThrow("ended");
    const shell = Number((await sh("echo $PPID")).stdout);
    await launcher.close();
    expect(() => process.kill(shell, 0)).toThrow("ESRCH");
  });

  test("leaves large input, and programs beyond eight at once, to the caller", async () => {
    const { tryRun } = createLauncher();
    expect(tryRun(["cat"], { input: "x".repeat(20_000) })).toBeNull();
    const runs = Array.from({ length: 9 }, () => tryRun(["true"]));
    expect((await Promise.all(runs)).filter(Boolean)).toHaveLength(8);
  });
});
