// Turns the setting `remote.gitRemote` into a remote that Covey may push to.
import { existsSync } from "node:fs";
import { isInside, physicalPath } from "../../base/paths.ts";
import { readConfig, type ScopedSetting } from "../git/config.ts";
import type { Git } from "../git/git.ts";
import { fromRaw } from "../git/raw-path.ts";
import { usersGit } from "../pool/private-repository.ts";
import { expandUrl, GitRemote } from "./git-remote.ts";
import type { Sender } from "./parcel.ts";
import { absoluteUrl, haveSamePath, localPathOf, publicUrl } from "./remote-url.ts";

export const NO_GIT_REMOTE =
  "A remote child needs the setting remote.gitRemote: the name or URL of a git remote that the workers can reach. It has no default, because your uncommitted work is pushed there, where all who can read that remote can see it.";

/** A worktree's own pushes are guarded, so this uses the user's repository. */
export async function chooseRemote(sender: Sender, setting: string): Promise<{ git: Git; remote: GitRemote }> {
  const { services, location } = sender;
  const git = usersGit(location, services);
  const root = services.store.branches.usersRootOf(location.checkout.root);
  const config = await readConfig(git);
  const urlAt = (key: string) => {
    const value = config.find(({ setting: [name] }) => fromRaw(name) === `remote.${setting}.${key}`)?.setting[1];
    return value && absoluteUrl(fromRaw(value), root, services.userHome);
  };
  const named = urlAt("url");
  const fetch = named || absoluteUrl(setting, root, services.userHome);
  const push = urlAt("pushurl") || fetch;
  const expanded = await expandUrl(git, fetch);
  const remote = new GitRemote(git, { fetch, push, expanded }, services.secrets);
  const folder = localPathOf(expanded, root);
  if (folder && !existsSync(folder) && !existsSync(`${folder}.git`))
    throw new Error(
      named
        ? `remote.gitRemote names the remote "${setting}", but its folder ${folder} does not exist.`
        : `remote.gitRemote is "${setting}", which is neither a remote of this repository, nor a URL, nor a folder.`,
    );
  if (push !== fetch && !haveSamePath(expanded, await expandUrl(git, push)))
    throw new Error(
      `The remote "${setting}" fetches from ${remote.name} but pushes to ${publicUrl(push)}. Set remote.gitRemote to one URL.`,
    );
  const obstacle = await whyUntrusted(sender, config, [fetch, push], root);
  if (obstacle) throw new Error(`Covey cannot use the git remote ${remote.name}, as ${obstacle}.`);
  return { git, remote };
}

async function whyUntrusted({ guard, location }: Sender, config: ScopedSetting[], urls: string[], root: string) {
  if (guard.trustsEverything) return null;
  const untrusted = 'and this project is not trusted ("covey trust")';
  const redirects = config.some(({ scope, setting: [key, value = ""] }) => {
    if (scope !== "local" && scope !== "worktree") return false;
    const isRewrite = /^url\..*\.(push)?insteadof$/s.test(key);
    return urls.some((url) => (isRewrite ? url.startsWith(fromRaw(value)) : fromRaw(key).startsWith(`remote.${url}.`)));
  });
  if (redirects) return `the repository's git settings redirect it, ${untrusted}`;
  // A push to a folder runs that folder's hooks on this machine.
  const own = [root, location.repository].map((folder) => physicalPath("/", folder));
  const folders = urls.flatMap((url) => localPathOf(url, root) ?? []);
  if (folders.some((folder) => own.some((project) => isInside(project, folder))))
    return `it lies inside the project, ${untrusted}`;
  return guard.whyNoTransfer({ root: location.checkout.root, gitDir: location.repository });
}
