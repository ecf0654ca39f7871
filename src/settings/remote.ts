// The schema of the `remote` setting.
import * as z from "zod";

const text = z.string().trim().min(1);

export const remote = z.strictObject({ address: text, namespace: text, taskQueue: text, gitRemote: text.optional() });

export type RemoteSettings = z.infer<typeof remote>;

/** `gitRemote` has no default, because a snapshot holds uncommitted work. */
export const DEFAULT_REMOTE: RemoteSettings = { address: "127.0.0.1:7233", namespace: "default", taskQueue: "covey" };
