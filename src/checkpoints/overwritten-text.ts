import { basename, normalize } from "node:path";
import { toRaw } from "../workspace/git/raw-path.ts";
import { ContentStore } from "../workspace/versions/content-store.ts";
import type { StoredSession } from "./change-reader.ts";
import { readTexts } from "./changed-texts.ts";
import { learnSecretsIn } from "./diff.ts";

/** The writes that no checkpoint holds. */
export interface Overwrites {
  overwrites: { replacedBy(write: { agent: string; path: string; content: string }): string | undefined };
}

/** `write` keeps a file's byte order mark and line ends, which the model does not see. */
const plain = (text: string) => text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n");

/** What the agent last replaced by writing `content` to `path`, with secrets hidden. `null` if that was not kept. */
export function overwrittenText(
  stored: StoredSession & Overwrites,
  agent: string,
  path: string,
  content: string,
): string | null {
  const { store, secrets, home, session, overwrites } = stored;
  const recent = overwrites.replacedBy({ agent, path, content });
  if (recent !== undefined) return plain(secrets.redact(recent));
  const contents = ContentStore.ofSession(home, session);
  const writes = store.checkpoints.madeBy(session, [agent]).filter(({ kind }) => kind === "tool");
  const name = toRaw(basename(path));
  const wanted = toRaw(normalize(path));
  const changes = writes.flatMap(({ files }) => files).filter((file) => file.before && basename(file.path) === name);
  for (const change of changes.reverse()) {
    if (!`/${wanted}`.endsWith(`/${change.path}`) && !change.path.endsWith(`/${wanted}`)) continue;
    learnSecretsIn([{ files: [change] }], { contents, secrets });
    const texts = readTexts(change, contents);
    if (texts.kind === "text" && plain(secrets.redact(texts.after)) === plain(content))
      return plain(secrets.redact(texts.before));
  }
  return null;
}
