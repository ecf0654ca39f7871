// Defines `covey mcp`. What its commands do is loaded only when one runs.
import { type Command, InvalidArgumentError, Option } from "commander";
import type { Flags } from "../flags.ts";

const SCOPES = ["user", "project", "local"] as const;

const EXAMPLES = `
Examples:
  covey mcp add docs https://docs.example/mcp
  covey mcp add --transport sse old https://old.example/sse --header 'Authorization: Bearer \${OLD_TOKEN}'
  covey mcp add files --env DEBUG=1 -- npx -y @modelcontextprotocol/server-filesystem docs`;

export function addMcp(program: Command): void {
  const flags = () => program.opts<Flags>();
  const parent = program
    .command("mcp")
    .description("list, add and remove MCP servers, log in to them, or serve as one");
  parent
    .command("list")
    .description("connect to the servers that load here, and show their state")
    .option("--json", "as JSON")
    .action(async ({ json }) => (await import("./list.ts")).list(flags(), json === true));
  parent
    .command("add")
    .description("add a server, by its URL or by the command that starts it")
    .argument("<name>")
    .argument("[url|command...]", "all that follows a command is passed to it")
    .addOption(
      choice("-s, --scope <scope>", "your settings (the default), .mcp.json, or this project's local settings", SCOPES),
    )
    .addOption(choice("-t, --transport <transport>", "by default Covey finds out", ["stdio", "http", "sse"]))
    .option("--url <url>", "the server's URL")
    .option("-e, --env <NAME=value>", "a variable for the command; repeats", collect)
    .option("-H, --header <Name: value>", "a header for the URL; repeats", collect)
    .option("--bearer-token-env-var <NAME>", "the variable that holds a token for the URL")
    .option("--client-id <id>", "an OAuth client that you have registered")
    .option("--client-secret", "that client has a secret, which the log-in reads from MCP_CLIENT_SECRET")
    .option("--callback-port <port>", "the port of that client's http://localhost:<port>/callback")
    .addHelpText("after", EXAMPLES)
    .action(async (name, words, options) => (await import("./edit.ts")).add(flags(), name, words, options));
  parent
    .command("remove")
    .description("remove a server, and its log-in")
    .argument("<name>")
    .addOption(choice("-s, --scope <scope>", "needed only if several files have the name", SCOPES))
    .action(async (name, { scope }) => (await import("./edit.ts")).remove(flags(), name, scope));
  parent
    .command("login")
    .description("log in to a server with OAuth, in the browser")
    .argument("<name>")
    .option("--scopes <scopes>", "what to ask for, separated by commas or spaces")
    .option("--no-browser", "only print the page's address")
    .action(async (name, options) => (await import("./login.ts")).login(flags(), name, options));
  parent
    .command("logout")
    .description("delete a server's tokens")
    .argument("<name>")
    .action(async (name) => (await import("./login.ts")).logout(flags(), name));
  parent
    .command("serve")
    .description("serve Covey's delegation to an MCP client, on standard input and output")
    .addHelpText("after", '\nThe flags for the model, mode, budget and settings apply too: see "covey --help".')
    .action(async () => (await import("./serve.ts")).serve(flags()));
}

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

const choice = (flags: string, description: string, choices: readonly string[]) =>
  new Option(flags, description).choices(choices).argParser((typed) => {
    const value = typed.toLowerCase().replace(/^streamable[-_]?(?=http$)/, "");
    if (choices.includes(value)) return value;
    throw new InvalidArgumentError(`Use one of ${choices.join(", ")}.`);
  });
