export async function open(store, name, amount) {
  if ((await store.get(name)) !== undefined) throw new Error(`Account exists: ${name}`);
  await store.set(name, amount);
}

export async function balance(store, name) {
  const amount = await store.get(name);
  if (amount === undefined) throw new Error(`No such account: ${name}`);
  return amount;
}

export async function adjust(store, name, change) {
  const amount = (await balance(store, name)) + change;
  if (amount < 0) throw new Error(`Insufficient funds: ${name}`);
  await store.set(name, amount);
}
