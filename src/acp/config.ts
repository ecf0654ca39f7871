// The session's mode, model and effort, as the editor's pickers.
import type { SessionConfigOption, SessionModeState } from "@agentclientprotocol/sdk";
import { capitalized, oneLine } from "../base/text.ts";
import type { SessionClient } from "../client/session-client.ts";
import { EFFORTS, type Effort, PERMISSION_MODES, type PermissionMode } from "../contract/enums.ts";
import { MODE_DESCRIPTIONS } from "../contract/mode-descriptions.ts";
import { AcpError, CODES } from "./errors.ts";

const EFFORT_VALUES = ["default", ...EFFORTS];
const MODES = PERMISSION_MODES.map((id) => ({
  id,
  name: capitalized(id),
  description: capitalized(MODE_DESCRIPTIONS[id]),
}));

export interface Config {
  mode: PermissionMode;
  model: string;
  effort: Effort | null;
}

export const isStricter = (mode: PermissionMode, other: PermissionMode): boolean =>
  PERMISSION_MODES.indexOf(mode) < PERMISSION_MODES.indexOf(other);

export const modesOf = ({ mode }: Config): SessionModeState => ({ currentModeId: mode, availableModes: MODES });

export function configOptionsOf({ mode, model, effort }: Config, models: readonly string[]): SessionConfigOption[] {
  const named = (values: Iterable<string>) => [...values].map((value) => ({ value, name: value }));
  const pickers = [
    {
      id: "mode",
      category: "mode",
      currentValue: mode,
      options: MODES.map(({ id, ...rest }) => ({ value: id, ...rest })),
    },
    { id: "model", category: "model", currentValue: model, options: named(new Set([...models, model])) },
    { id: "effort", category: "thought_level", currentValue: effort ?? "default", options: named(EFFORT_VALUES) },
  ];
  return pickers.map((picker) => ({ ...picker, type: "select", name: capitalized(picker.id) }));
}

export async function setOption(client: SessionClient, id: string, value: string): Promise<void> {
  const option = oneOf("option", id, ["mode", "model", "effort"]);
  if (option === "mode") await client.setMode(oneOf("mode", value, PERMISSION_MODES));
  else if (option === "model") await client.setModel(value);
  else await client.command(`/effort ${oneOf("effort", value, EFFORT_VALUES)}`);
}

function oneOf<Value extends string>(what: string, given: string, values: readonly Value[]): Value {
  const value = values.find((known) => known === given);
  if (value) return value;
  throw new AcpError(CODES.params, `There is no ${what} "${oneLine(given, 40)}". Use one of ${values.join(", ")}.`);
}
