import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { adjust, balance, open } from "./src/accounts.js";
import { statement } from "./src/statement.js";
import { createStore } from "./src/store.js";
import { transfer } from "./src/transfer.js";

async function slowBank() {
  const values = new Map();
  const store = {
    get: (key) => setImmediate(values.get(key)),
    set: (key, value) => setImmediate().then(() => void values.set(key, value)),
  };
  await open(store, "ann", 100);
  await open(store, "bob", 0);
  return store;
}

test("the store returns promises", async () => {
  const store = createStore();
  await store.set("key", 1).then(() => {});
  assert.equal(await store.get("key").then((value) => value), 1);
});

test("accounts work on a slow store", async () => {
  const store = await slowBank();
  await adjust(store, "bob", 5);
  await transfer(store, "ann", "bob", 30);
  assert.equal(await statement(store, ["bob", "ann"]), "bob: 35\nann: 70");
});

test("what threw now rejects, moves no money and blocks nothing", async () => {
  const store = await slowBank();
  await assert.rejects(open(store, "ann", 1), /Account exists/);
  await assert.rejects(statement(store, ["cy"]), /No such account/);
  await assert.rejects(transfer(store, "ann", "cy", 10), /No such account/);
  await assert.rejects(transfer(store, "ann", "bob", 101), /Insufficient funds/);
  await transfer(store, "ann", "bob", 100);
  assert.equal(await balance(store, "bob"), 100);
});

test("transfers at the same time do not overdraw", async () => {
  const store = await slowBank();
  const results = await Promise.allSettled([40, 40, 40].map((amount) => transfer(store, "ann", "bob", amount)));
  assert.equal(results.filter(({ status }) => status === "rejected").length, 1);
  assert.equal(await statement(store, ["ann", "bob"]), "ann: 20\nbob: 80");
});

test("transfers in several directions at the same time lose no money", async () => {
  const store = await slowBank();
  await adjust(store, "bob", 50);
  await open(store, "cy", 50);
  await Promise.all([
    transfer(store, "ann", "bob", 10),
    transfer(store, "bob", "ann", 3),
    transfer(store, "cy", "bob", 1),
  ]);
  assert.equal(await statement(store, ["ann", "bob", "cy"]), "ann: 93\nbob: 58\ncy: 49");
});
