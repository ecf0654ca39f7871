import assert from "node:assert/strict";
import { test } from "node:test";
import * as cart from "./src/cart.js";
import * as shop from "./src/index.js";

const items = [{ price: 10, quantity: 3 }];

test("only the new name is exported", () => {
  assert.deepEqual(Object.keys(cart), ["cartTotal"]);
  assert.deepEqual(Object.keys(shop), ["calcShipping", "cartTotal", "receipt"]);
});

test("the function and its callers work as before", () => {
  assert.equal(shop.cartTotal(items), 30);
  assert.equal(shop.calcShipping([...items, ...items]), 0);
  assert.equal(shop.receipt(items), "Items: 30, shipping: 5");
});
