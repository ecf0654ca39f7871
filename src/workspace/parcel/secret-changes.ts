// Finds the changes that would put a secret on the git remote.
import { listOf } from "../../base/text.ts";
import { secretsInConfigFile } from "../../secrets/config-file.ts";
import { isEnvFile } from "../../secrets/env-file.ts";
import { KEY_FILE, PRIVATE_KEY } from "../../secrets/key-files.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import type { Git } from "../git/git.ts";
import { fromRaw, joinNul, type RawPath } from "../git/raw-path.ts";
import { isFile, readBlob, readRawBlobs, SUBMODULE, type TreeChange } from "../git/trees.ts";

const MAX_NAMED = 5;
const BATCH_BYTES = 32_000_000;
/** A larger file cannot be searched in memory, and git hosts refuse it anyway. */
const MAX_FILE_BYTES = 100_000_000;

const CREDENTIAL_FILE =
  /(^|\/)(\.aws\/credentials|\.docker\/config\.json|\.kube\/config|\.gnupg\/.*|_netrc|\.vault-token|\.htpasswd|master\.key)$/;
/** Files that often hold no login, and that a build then needs. */
const MAY_HOLD_LOGIN =
  /(^|\/)(\.npmrc|\.yarnrc(\.yml)?|\.pypirc|\.my\.cnf|auth\.json|\.?credentials(\.(json|toml|ya?ml))?)$/;

const hasSecretName = (path: RawPath) => isEnvFile(fromRaw(path)) || KEY_FILE.test(path) || CREDENTIAL_FILE.test(path);

/** The remote must already have the `before` side of each change. */
export async function secretChangesAmong(git: Git, changes: readonly TreeChange[], secrets: Secrets) {
  const written = changes.filter(({ after }) => after && after.mode !== SUBMODULE);
  const withNewContent = written.filter(({ before, after }) => before?.oid !== after?.oid);
  const found = withNewContent.filter(({ path }) => hasSecretName(path));
  const unnamed = withNewContent.filter(({ path }) => !hasSecretName(path));
  for await (const [change, text] of textsOf(git, unnamed)) {
    const { path, before } = change;
    if (text === null) throw new Error(`${fromRaw(path)} is too large to go through the git remote (100 MB at most).`);
    const parts = secretPartsOf(path, text, secrets);
    // A secret that the remote's version has too, such as a test's key, does not hold the file back.
    const published = parts.length > 0 && isFile(before) ? String(await readBlob(git, before.oid)) : "";
    if (parts.some((part) => !published.includes(part))) found.push(change);
  }
  return found;
}

function secretPartsOf(path: RawPath, text: string, secrets: Secrets): string[] {
  const holdsKnown = (part: string) => secrets.redact(part) !== part;
  const keys = PRIVATE_KEY.test(text) ? text.match(/-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----[^-]+/g) : null;
  return [
    ...(holdsKnown(text) ? text.split("\n").filter(holdsKnown) : []),
    ...(keys ?? []),
    ...(MAY_HOLD_LOGIN.test(path) ? secretsInConfigFile(text).map(({ value }) => value) : []),
  ];
}

/** Reads the new side of each change with few git processes, and little memory. `null` stands for too large a file. */
async function* textsOf(git: Git, changes: readonly TreeChange[]): AsyncGenerator<[TreeChange, string | null]> {
  if (changes.length === 0) return;
  const oids = changes.map(({ after }) => `${after?.oid}`);
  const listed = await git.run(["cat-file", "--batch-check=%(objectsize)"], { input: `${oids.join("\n")}\n` });
  const sizes = listed.split("\n").map(Number);
  const tooLarge = changes.find((_, at) => (sizes[at] ?? 0) > MAX_FILE_BYTES);
  if (tooLarge) yield [tooLarge, null];
  for (let start = 0, end = 0; start < changes.length; start = end) {
    for (let bytes = 0; end < changes.length && bytes < BATCH_BYTES; end++) bytes += sizes[end] ?? 0;
    const blobs = await readRawBlobs(git, oids.slice(start, end));
    for (const [at, change] of changes.slice(start, end).entries()) yield [change, fromRaw(blobs[at] ?? "")];
  }
}

/** Maps the paths that have a `filter` attribute to its value. */
export async function filtersOf(
  git: Git,
  paths: readonly RawPath[],
  ...flags: string[]
): Promise<Map<RawPath, string>> {
  if (paths.length === 0) return new Map();
  const output = await git.run(["check-attr", ...flags, "-z", "--stdin", "filter"], { input: joinNul(paths) });
  const answers = [...output.matchAll(/([^\0]*)\0filter\0([^\0]*)\0/g)];
  return new Map(
    answers.flatMap(([, path = "", name = ""]) => (/^(unspecified|unset)$/.test(name) ? [] : [[path, name]])),
  );
}

export const namesOf = (changes: readonly { path: RawPath }[]): string =>
  listOf(
    changes.map(({ path }) => fromRaw(path)),
    MAX_NAMED,
  );
