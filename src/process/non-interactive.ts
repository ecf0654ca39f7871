// The variables that keep a program from opening an editor or a pager, which nobody could close.
import { gitSettingsEnv } from "./git-settings-env.ts";

/**
 * An editor command that prints `advice`, leaves the file unchanged and succeeds, so that git keeps the message or
 * rebase list that it prepared. Programs split an editor's command line in different ways, so `advice` must hold no
 * quotes or other shell syntax.
 */
const noOpEditor = (advice: string) => `echo Covey opens no editor. ${advice} Left unchanged:`;

/** A program's own variable takes precedence over `EDITOR`, `PAGER` and its configuration file, so each one is set. */
const EDITOR_VARIABLES = [
  "EDITOR",
  "VISUAL",
  "CVSEDITOR",
  "GH_EDITOR",
  "HGEDITOR",
  "JJ_EDITOR",
  "KUBE_EDITOR",
  "P4EDITOR",
  "PSQL_EDITOR",
  "SUDO_EDITOR",
  "SVN_EDITOR",
  "SYSTEMD_EDITOR",
];
const PAGER_VARIABLES = [
  "PAGER",
  "AWS_PAGER",
  "BAT_PAGER",
  "DELTA_PAGER",
  "GH_PAGER",
  "GIT_PAGER",
  "MANPAGER",
  "PSQL_PAGER",
  "SYSTEMD_PAGER",
];

const EDITOR = noOpEditor("Give the text in an option or a file.");
const GIT_EDITOR = noOpEditor("To give a message, use -m or -F, or set GIT_EDITOR to a script.");
const GIT_SEQUENCE_EDITOR = noOpEditor("To change the rebase list, set GIT_SEQUENCE_EDITOR to a script.");
const SETS_GIT_EDITOR = /\s-c\s+["']?(core|sequence)\.editor=/i;

export const NON_INTERACTIVE: Readonly<Record<string, string>> = {
  ...Object.fromEntries(EDITOR_VARIABLES.map((name) => [name, EDITOR])),
  ...Object.fromEntries(PAGER_VARIABLES.map((name) => [name, "cat"])),
  GIT_EDITOR,
  GIT_SEQUENCE_EDITOR,
};

/** Git's variables would override the editor that a command names with `git -c`, so that command gets settings instead. */
export function gitEditorsFor(command: string, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  if (!SETS_GIT_EDITOR.test(command)) return {};
  const settings = gitSettingsEnv(env, [
    ["core.editor", GIT_EDITOR],
    ["sequence.editor", GIT_SEQUENCE_EDITOR],
  ]);
  return { GIT_EDITOR: undefined, GIT_SEQUENCE_EDITOR: undefined, ...settings };
}
