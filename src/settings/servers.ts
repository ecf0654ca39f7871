// The schemas of the `mcpServers` and `languageServers` settings.
import * as z from "zod";
import { DAY_SECONDS } from "../base/clock.ts";

const seconds = () => z.number("Use a number of seconds, up to a day").positive().max(DAY_SECONDS);
const command = () => z.string().trim().min(1, "Use the name or path of a program");
const stringMap = () => z.record(z.string(), z.string());
/** Some other programs write `true` or `false` here, which Covey ignores. */
const oauth = () =>
  z.union(
    [
      z.boolean(),
      z
        .looseObject({
          clientId: z.string(),
          clientSecret: z.string(),
          scopes: z.union([z.string(), z.array(z.string())]),
          callbackPort: z.int().min(1).max(65_535),
        })
        .partial(),
    ],
    'Use an object, with text for "clientId", "clientSecret" and "scopes", and a port number for "callbackPort"',
  );

/**
 * Allows unknown keys, because other programs read .mcp.json too. An incomplete server is reported when Covey starts
 * it.
 */
export const mcpServers = () =>
  z.record(
    z.string(),
    z
      .looseObject({
        type: z.string(),
        command: command(),
        args: z.array(z.string()),
        env: stringMap(),
        cwd: z.string(),
        url: z.string(),
        headers: stringMap(),
        oauth: oauth(),
        timeoutSeconds: seconds(),
        changesFiles: z.boolean(),
        disabled: z.boolean(),
      })
      .partial(),
  );

export const languageServers = () =>
  z.record(
    z.string(),
    z
      .strictObject({
        command: command(),
        args: z.array(z.string()),
        env: stringMap(),
        extensions: z.array(z.string().trim().toLowerCase().min(1)),
        initializationOptions: z.unknown(),
        idleSeconds: seconds(),
        disabled: z.boolean(),
      })
      .partial(),
  );

export type LanguageServerSettings = z.infer<ReturnType<typeof languageServers>>[string];
