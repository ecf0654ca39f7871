import { balance } from "./accounts.js";

export function statement(store, names) {
  return names.map((name) => `${name}: ${balance(store, name)}`).join("\n");
}
