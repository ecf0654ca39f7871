// What a git command pushes, by its arguments and by the remote's settings.
import type { ShellWord } from "../../policy/shell/invocation.ts";
import type { GitCall } from "./git-call.ts";

interface Push {
  isMirror: boolean;
  refspecs: string[];
  /** Whether it may overwrite or delete a ref of the remote. */
  isForced: boolean;
}

/** `null` if the call pushes nothing. */
export async function pushOf(call: GitCall): Promise<Push | null> {
  if (call.subcommand !== "push" && call.subcommand !== "send-pack") return null;
  const args = call.arguments("-o --push-option");
  if (args.has("-n --dry-run")) return null;
  const [remote, ...named] = args.operands;
  const set = await pushInSettings(call, remote);
  const isMirror = set.isMirror || args.has("--mirror");
  const given = named.map(({ text }) => text);
  // A refspec in the settings also decides how a branch that is named is pushed.
  const isForced =
    isMirror ||
    args.has("-f --force --force-with-lease -d --delete --prune") ||
    [...given, ...set.refspecs].some((refspec) => /^[+:]./.test(refspec));
  // Git mirrors only where no refspec is named.
  return given.length > 0
    ? { isMirror: false, isForced, refspecs: given }
    : { isMirror, isForced, refspecs: set.refspecs };
}

/** A mirror or a refspec in the settings, as after `git clone --mirror`, changes what a plain `git push` does. */
async function pushInSettings(call: GitCall, remote: ShellWord | undefined) {
  const stored = await call.query("config", "--get-regexp", "^remote\\..*\\.(mirror|push)$");
  const given = call.command.filter((_, at) => call.command[at - 1]?.text === "-c").map(({ text }) => text);
  const push: Omit<Push, "isForced"> = { isMirror: false, refspecs: [] };
  for (const setting of [...(stored?.split("\n") ?? []), ...given]) {
    const [, name, key = "", value = ""] = /^remote\.([^ =]+)\.(mirror|push)(?:[ =](.*))?$/i.exec(setting) ?? [];
    if (!name || (remote?.kind === "literal" && remote.text !== name)) continue;
    if (!remote && name !== (await defaultRemoteOf(call))) continue;
    if (key.toLowerCase() === "mirror") push.isMirror ||= !/^(false|no|off|0)$/i.test(value);
    else push.refspecs.push(value);
  }
  return push;
}

async function defaultRemoteOf(call: GitCall): Promise<string> {
  const branch = await call.query("symbolic-ref", "--short", "HEAD");
  for (const key of [`branch.${branch}.pushRemote`, "remote.pushDefault", `branch.${branch}.remote`]) {
    const name = await call.query("config", "--get", key);
    if (name) return name;
  }
  return "origin";
}
