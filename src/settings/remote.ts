// The schema of the `remote` setting.
import * as z from "zod";

const text = () => z.string().trim().min(1);
/** A relative path would depend on where a session or a worker is started. */
const file = () => text().regex(/^(\/|~\/)/, "Use an absolute path, or one that starts with ~/");

const tls = () => z.strictObject({ caFile: file(), certFile: file(), keyFile: file(), serverName: text() }).partial();

export const remote = () =>
  z.strictObject({
    address: text().regex(/^([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?$/, "Use a host and a port, such as 127.0.0.1:7233"),
    namespace: text(),
    taskQueue: text().max(200),
    gitRemote: text().optional(),
    tls: z.union([z.boolean(), tls()]).optional(),
    apiKeyEnv: z
      .string()
      .regex(/^[A-Za-z_]\w*$/, "Use the name of an environment variable, not the key itself")
      .optional(),
  });

export type RemoteSettings = z.infer<ReturnType<typeof remote>>;

/** `gitRemote` has no default, because a snapshot holds uncommitted work. */
export const DEFAULT_REMOTE: RemoteSettings = { address: "127.0.0.1:7233", namespace: "default", taskQueue: "covey" };

export const remoteKeyVariable = ({ apiKeyEnv }: RemoteSettings): string => apiKeyEnv ?? "TEMPORAL_API_KEY";
