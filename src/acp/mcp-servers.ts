// Words the editor's MCP servers as the `mcpServers` setting.
import type { OpenOptions } from "../client/session-launcher.ts";
import type { Params } from "./params.ts";

/** The setting expands variables, and the editor's values are final. So the dollar sign becomes a variable's default. */
const literal = (text: string) => text.replace(/\$(?=\{)/g, () => `\${COVEY_NEVER_SET:-$}`);

const byName = (pairs: readonly { name: string; value: string }[]) =>
  Object.fromEntries(pairs.map(({ name, value }) => [name, literal(value)]));

export const serverSettingsOf = (servers: Params<"session/new">["mcpServers"]): OpenOptions["mcpServers"] =>
  Object.fromEntries(
    servers.map((server) => [
      server.name,
      "url" in server
        ? { type: server.type, url: literal(server.url), headers: byName(server.headers) }
        : { command: literal(server.command), args: server.args.map(literal), env: byName(server.env) },
    ]),
  );
