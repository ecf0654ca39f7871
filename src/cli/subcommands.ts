import { Argument, type Command, Option } from "commander";
import { scriptTypes } from "../extensions/workflow/script-types.ts";
import { printLine } from "../print/output.ts";
import type { Flags } from "./flags.ts";
import { addSessionCommands } from "./live-sessions/session-commands.ts";
import { listRoles } from "./manage/roles.ts";
import { trust } from "./manage/trust.ts";
import { manageWorktrees, WORKTREE_ACTIONS } from "./manage/worktrees.ts";
import { addMcp } from "./mcp/commands.ts";

export function addSubcommands(program: Command, exitWith: (code: number) => void): void {
  const flags = () => program.opts<Flags>();
  addSessionCommands(program, exitWith);
  program
    .command("trust")
    .description("let this project's settings loosen permissions, set providers and run code")
    .option("--revoke", "stop trusting it")
    .action(({ revoke }) => trust(flags().cwd, !revoke));
  program
    .command("roles")
    .description("list the roles and skills that load here, and the files that did not")
    .option("--json", "as one JSON object")
    .action(({ json }) => listRoles(flags(), json === true));
  program
    .command("worktrees")
    .description("list this repository's kept or removed worktrees, or act on one")
    .addArgument(new Argument("[action]").choices(WORKTREE_ACTIONS).default("list"))
    .argument("[id]", "a worktree's id, or the start of one")
    .option("--json", "the list as JSON")
    .action(async (action, id, { json }) =>
      exitWith(await manageWorktrees(flags(), { action, id, asJson: json === true })),
    );
  addWorkflow(program.command("workflow").description("run a script that drives many agents"), flags, exitWith);
  addExt(program.command("ext").description("install, list and remove extensions"), flags);
  addMcp(program);
  program
    .command("trace")
    .description("write a session's timeline, costs and transcripts as one HTML page")
    .argument("[session]", "its id, or the start of one; by default this directory's newest")
    .option("-o, --output <file>", "where to write it; by default covey-trace-<id>.html")
    .action(async (session, { output }) => (await import("./trace.ts")).writeTrace(flags().cwd, session, output));
  program
    .command("prune")
    .description("delete the stored history of old sessions, in all directories")
    .requiredOption("--older-than <days>", "delete the sessions not used for that many days")
    .action(async ({ olderThan }) => (await import("./manage/prune.ts")).prune(olderThan));
  program
    .command("rpc")
    .description("serve JSON-RPC on standard input and output, for another program to drive")
    .addHelpText("after", '\nThe flags of "covey --help" choose the session. "covey schema rpc" prints the protocol.')
    .action(async () => exitWith(await (await import("./rpc.ts")).rpc(flags())));
  program
    .command("acp")
    .description("serve the Agent Client Protocol on standard input and output, for an editor such as Zed")
    .addOption(new Option("--login", "save an API key instead, as an editor's log-in does").hideHelp())
    .addHelpText("after", '\nThe flags for the model, mode, budget and settings apply too: see "covey --help".')
    .action(async ({ login }) => {
      if (login) await (await import("./everyday/login.ts")).login([]);
      else exitWith(await (await import("./acp.ts")).acp(flags()));
    });
  program
    .command("worker")
    .description("run other machines' children, from a Temporal task queue")
    .requiredOption("--repo <url>", "a git repository to serve; repeat it for more", (url, urls: string[] = []) => [
      ...urls,
      url,
    ])
    .option("--slots <n>", "how many tasks run at once", "4")
    .addHelpText("after", '\nThe flags for the mode, budget, trust and settings apply too: see "covey --help".')
    .action(async (options) => exitWith(await (await import("./worker.ts")).worker(flags(), options)));
  program
    .command("schema")
    .description("print the JSON Schema of the settings, or of the RPC protocol")
    .addArgument(new Argument("<settings|rpc>").choices(["settings", "rpc"]))
    .action(async (which) => printLine((await import("./manage/schema.ts")).schemaText(which)));
  program
    .command("doctor")
    .description("check the settings, keys, git, the sandbox, tmux, roles, servers and the database")
    .action(async () => exitWith(await (await import("./doctor/doctor.ts")).doctor(flags())));
  program
    .command("demo")
    .description("watch three coders change a scratch repository; needs no key")
    .option("--remote", "run the coders on two workers, through a Temporal dev server")
    .action(async (options) => exitWith(await (await import("./demo/demo.ts")).demo(options)));
}

function addWorkflow(parent: Command, flags: () => Flags, exitWith: (code: number) => void): void {
  const load = () => import("./workflow.ts");
  parent
    .command("run")
    .description("run a workflow to its end, and print its result as JSON")
    .argument("<name|file>")
    .argument("[args...]", "JSON, or text")
    .addHelpText("after", '\nThe flags for the model, mode, budget and settings apply too: see "covey --help".')
    .action(async (name, args: string[]) => exitWith(await (await load()).run(name, args.join(" "), flags())));
  parent
    .command("resume")
    .description("continue a workflow run, without paying for its finished steps again")
    .argument("[run]", "its id or name; by default this directory's newest")
    .action(async (run) => exitWith(await (await load()).resume(run, flags())));
  parent
    .command("list")
    .description("list the saved workflows, and this directory's runs")
    .action(async () => (await load()).list(flags()));
  parent
    .command("types")
    .description("print the types of what a script sees, for an editor")
    .action(() => printLine(scriptTypes().trimEnd()));
}

function addExt(parent: Command, flags: () => Flags): void {
  const load = () => import("./manage/ext.ts");
  parent
    .command("install")
    .description("install an extension for all your projects; it runs with your own rights")
    .argument("<npm name|git URL|folder>")
    .action(async (wanted) => (await load()).install(wanted, flags()));
  parent
    .command("list")
    .description("list the extensions that load here, and those that are skipped")
    .action(async () => (await load()).list(flags()));
  parent
    .command("remove")
    .argument("<name>")
    .description("remove an installed extension")
    .action(async (name) => (await load()).remove(name));
}
