import { adjust, balance } from "./accounts.js";

/** Each store's latest transfer, which the next one waits for. */
const latest = new WeakMap();

export function transfer(store, from, to, amount) {
  const done = Promise.allSettled([latest.get(store)]).then(async () => {
    // Rejects for an unknown recipient before any money has moved.
    await balance(store, to);
    await adjust(store, from, -amount);
    await adjust(store, to, amount);
  });
  latest.set(store, done);
  return done;
}
