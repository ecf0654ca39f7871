import { balance } from "./accounts.js";

export async function statement(store, names) {
  const lines = await Promise.all(names.map(async (name) => `${name}: ${await balance(store, name)}`));
  return lines.join("\n");
}
