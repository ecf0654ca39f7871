export function open(store, name, amount) {
  if (store.get(name) !== undefined) throw new Error(`Account exists: ${name}`);
  store.set(name, amount);
}

export function balance(store, name) {
  const amount = store.get(name);
  if (amount === undefined) throw new Error(`No such account: ${name}`);
  return amount;
}

export function adjust(store, name, change) {
  const amount = balance(store, name) + change;
  if (amount < 0) throw new Error(`Insufficient funds: ${name}`);
  store.set(name, amount);
}
