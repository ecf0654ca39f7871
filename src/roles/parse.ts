import { basename } from "node:path";
import { isTypoOf } from "../base/edit-distance.ts";
import type { JsonObject } from "../base/json.ts";
import { oneLine } from "../base/text.ts";
import { EFFORTS, ISOLATIONS, type PermissionMode } from "../contract/enums.ts";
import { choiceAt, MAX_NAME_LENGTH, textAt } from "./fields.ts";
import { firstLineOf } from "./files.ts";
import { readFrontmatter } from "./frontmatter.ts";
import type { Role } from "./roles.ts";
import { chooseTools } from "./tool-names.ts";

const COPILOT_FILE = /\.agent\.md$|\/\.github\/agents\//i;

/**
 * Maps Covey's and Claude Code's permission modes to Covey's. A role can only tighten the mode, so "auto" has no
 * effect.
 */
const MODES: Record<string, PermissionMode> = {
  plan: "plan",
  ask: "ask",
  edits: "edits",
  auto: "auto",
  dontask: "ask",
  acceptedits: "edits",
  bypasspermissions: "auto",
  default: "auto",
};

/** The fields without which a role may do more than its author meant. */
const LIMITING_FIELDS = ["tools", "disallowedTools", "permissionMode", "isolation", "maxTurns"];

/** Throws if the file is not a valid role. Unknown fields are ignored, since other programs read these files too. */
export function parseRole(path: string, text: string): Role {
  const { fields, body } = readFrontmatter(text);
  if (!body && Object.keys(fields).length === 0) throw new Error("it is empty");
  const permissions = fields.permission ?? fields.permissions;
  const toolChoice = chooseTools(fields.tools, fields.disallowedtools, permissions, COPILOT_FILE.test(path));
  const name = oneLine(textAt(fields, "name") ?? basename(path).replace(/(\.agent)?\.md$/i, ""), MAX_NAME_LENGTH);
  // Copilot may list several models, best first.
  const [model, ...otherModels] = [fields.model].flat().flatMap((model) => textAt({ model }, "model") ?? []);
  const mode = choiceAt(fields, "permissionMode", Object.keys(MODES));
  return {
    name,
    description: textAt(fields, "description") ?? oneLine(firstLineOf(body), 200),
    instructions: body,
    source: path,
    ...toolChoice,
    warnings: [...toolChoice.warnings, ...ignoredLimitsIn(fields)],
    readOnly: false,
    model: model?.toLowerCase() === "inherit" ? undefined : model,
    otherModels,
    effort: choiceAt(fields, "effort", EFFORTS),
    maxTurns: maxTurnsIn(fields),
    mode: mode === undefined ? undefined : MODES[mode],
    skills: [fields.skills ?? []].flat().flatMap((names) => String(names).match(/[^,\s][^,]*/g) ?? []),
    isolation: choiceAt(fields, "isolation", ISOLATIONS),
  };
}

/** Warnings about what is written as a limit, but is none. */
function ignoredLimitsIn(fields: JsonObject): string[] {
  const warnings = LIMITING_FIELDS.flatMap((field) => {
    const name = field.toLowerCase();
    if (name in fields) return [];
    if (new RegExp(`\\n[ \\t]+${field}:`).test(String(fields.description)))
      return `read "${field}" as part of the description, since that line is indented`;
    // In a skill or a command, `allowed-tools` grants permissions. In a role it is mistaken for `tools`.
    const typed = Object.keys(fields).find((key) => (key === "allowedtools" ? name === "tools" : isTypoOf(key, name)));
    return typed ? `ignored the field "${oneLine(typed, 40)}"; a role has "${field}"` : [];
  });
  return fields.hooks ? [...warnings, "ignored its hooks, which belong in the settings"] : warnings;
}

function maxTurnsIn(fields: JsonObject): number | undefined {
  const value = textAt(fields, "maxTurns") ?? textAt(fields, "steps");
  if (value && !/^[1-9]\d*$/.test(value)) throw new Error('"maxTurns" must be a whole number of at least 1');
  return value ? Number(value) : undefined;
}
