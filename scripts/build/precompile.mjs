// Runs the built command, and ships the code that V8 compiled for that, so that even a first start is quick.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { Script } from "node:vm";

const SETTINGS = { permissions: { mode: "edits" }, subagents: { maxConcurrent: 4 } };

const delegation = (task) => ({ name: "agent", input: { tasks: [{ title: "Part", ...task }] } });
/** The one call that an agent makes for each prompt, before it answers. */
const CALLS = {
  "Delegate.": delegation({ prompt: "Read a file." }),
  "Read a file.": { name: "read", input: { path: "notes.txt" } },
  "Isolate.": delegation({ prompt: "Write a file.", isolation: "worktree" }),
  "Write a file.": { name: "write", input: { path: "new.txt", content: "A note.\n" } },
};

function replyTo({ messages }) {
  const [, { name, input }] = Object.entries(CALLS).find(([prompt]) => JSON.stringify(messages[0]).includes(prompt));
  const [block, delta, stop_reason] =
    messages.length === 1
      ? [
          { type: "tool_use", id: name, name },
          { type: "input_json_delta", partial_json: JSON.stringify(input) },
          "tool_use",
        ]
      : [{ type: "text", text: "" }, { type: "text_delta", text: "Done." }, "end_turn"];
  const usage = { input_tokens: 1, output_tokens: 1 };
  return [
    { type: "message_start", message: { usage } },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
}

/** Gives each remaining chunk its top level in compiled form, so that this Node never needs a cache of its own. */
function compileOtherChunks() {
  const folder = join("dist/compile-cache", readdirSync("dist/compile-cache")[0]);
  for (const name of readdirSync("dist/command")) {
    if (existsSync(join(folder, name))) continue;
    writeFileSync(
      join(folder, name),
      new Script(readFileSync(join("dist/command", name), "latin1")).createCachedData(),
    );
  }
}

export async function precompile() {
  const root = mkdtempSync(join(tmpdir(), "covey-build-"));
  const server = createServer(async (request, response) => {
    const events = replyTo(await json(request));
    response.writeHead(200, { "content-type": "text/event-stream" }).end(events.join(""));
  });
  try {
    await once(server.listen(0, "127.0.0.1"), "listening");
    const [home, cwd] = [join(root, ".covey"), join(root, "project")];
    for (const folder of [home, cwd]) mkdirSync(folder);
    writeFileSync(join(home, "settings.json"), JSON.stringify(SETTINGS));
    writeFileSync(join(cwd, "notes.txt"), "A note.\n");
    const env = {
      PATH: process.env.PATH,
      HOME: root,
      // The machine's settings may sign commits or run hooks.
      GIT_CONFIG_NOSYSTEM: "1",
      ANTHROPIC_BASE_URL: `http://127.0.0.1:${server.address().port}`,
      ANTHROPIC_API_KEY: "dummy-key-for-the-build",
    };
    function run(program, ...args) {
      const running = promisify(execFile)(program, args, { cwd, env, timeout: 60_000 });
      running.child.stdin.end();
      return running;
    }
    const covey = (prompt) => run(process.execPath, resolve("dist/covey.cjs"), "-p", prompt);
    const ship = (options) =>
      cpSync(join(home, "compile-cache"), "dist/compile-cache", { recursive: true, ...options });
    await covey("Delegate.");
    ship();
    try {
      await run("git", "init");
      await run("git", "add", ".");
      await run("git", "-c", "user.name=Covey", "-c", "user.email=covey@localhost", "commit", "-qm", "Start");
      await covey("Isolate.");
      // Only the deferred chunks get the code for worktrees and merges, since every start reads all of the main chunk's.
      ship({ filter: (path) => !path.endsWith(".js") || basename(path).startsWith("deferred") });
    } catch (error) {
      console.error(`The code for worktrees was not compiled ahead. ${error.message}`);
    }
    compileOtherChunks();
  } catch (error) {
    console.error(`The command was not compiled ahead, so its first start will be slower. ${error.message}`);
  } finally {
    server.close();
    rmSync(root, { recursive: true, force: true });
  }
}
