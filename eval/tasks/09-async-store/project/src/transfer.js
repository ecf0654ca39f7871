import { adjust, balance } from "./accounts.js";

export function transfer(store, from, to, amount) {
  // Throws for an unknown recipient before any money has moved.
  balance(store, to);
  adjust(store, from, -amount);
  adjust(store, to, amount);
}
