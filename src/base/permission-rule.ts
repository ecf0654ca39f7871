/** A permission rule, as the settings give it and as an agent's stored authority keeps it. */
export interface Rule {
  decision: "allow" | "ask" | "deny";
  command?: string;
  tool?: string;
  path?: string;
  host?: string;
  /**
   * If true, `command` must match the whole command and `*` matches any text, as in Claude Code. Otherwise `command` is
   * a prefix.
   */
  isPattern?: boolean;
  /** Limits a rule for `agent` to a role, and one for `skill` to a skill. */
  name?: string;
  /** The file that holds the rule, or "--settings". */
  source?: string;
  /** The entry as written in Claude Code's settings, such as "Bash(git push *)". One entry may become several rules. */
  claudeText?: string;
}
