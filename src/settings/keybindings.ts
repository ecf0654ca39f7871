import * as z from "zod";
import { DEFAULT_KEYS, scopeOf } from "../contract/keybindings.ts";

const NAMED_KEYS = "escape|enter|tab|space|backspace|delete|insert|home|end|pageup|pagedown|up|down|left|right";
const KEY = new RegExp(`^((ctrl|shift|alt|super)\\+)*([!-*,-~]|f[1-9]|f1[0-2]|${NAMED_KEYS})$`);

const key = () =>
  z
    .string()
    .trim()
    .toLowerCase()
    .overwrite((name) =>
      name
        .replace(/pgup$/, "pageup")
        .replace(/pgdn$/, "pagedown")
        .replace(/esc$/, "escape")
        .replace(/return$/, "enter"),
    )
    .regex(KEY, 'Use a key such as "f2", "ctrl+o", "shift+tab" or "pageup"');
const nonCharacterKey = () =>
  key().refine(
    (name) => !/^(shift\+)?(.|space)$/.test(name),
    "Add ctrl+ or alt+, or that character could not be typed",
  );

const keysOf = (action: string) =>
  z
    .preprocess(
      (value) => (typeof value === "string" ? [value] : value),
      z.array(scopeOf(action) === "composer" ? nonCharacterKey() : key()),
    )
    .meta({ type: ["string", "array"] });

export const keybindings = () =>
  z.strictObject(Object.fromEntries(Object.keys(DEFAULT_KEYS).map((action) => [action, keysOf(action)]))).partial();
