import assert from "node:assert/strict";
import { test } from "node:test";
import { Cache } from "./src/cache.js";
import { loadConfig } from "./src/config.js";
import { paginate } from "./src/paging.js";

test("pages start at 1 and reach every item", () => {
  assert.deepEqual(paginate([1, 2, 3, 4], 1, 2), { items: [1, 2], pages: 2 });
  assert.deepEqual(paginate([1, 2, 3, 4, 5], 3, 2), { items: [5], pages: 3 });
});

test("both get and set keep an entry in the cache", () => {
  for (const use of [(cache) => cache.get("a"), (cache) => cache.set("a", 1)]) {
    const cache = new Cache(2);
    cache.set("a", 1);
    cache.set("b", 2);
    use(cache);
    cache.set("c", 3);
    assert.deepEqual([cache.get("a"), cache.get("b"), cache.get("c")], [1, undefined, 3]);
  }
});

test("nested objects are merged, and a list is still replaced", () => {
  assert.deepEqual(loadConfig({ server: { tls: { enabled: true } }, locales: ["fr"] }), {
    server: { host: "localhost", port: 8080, tls: { enabled: true, version: "1.3" } },
    locales: ["fr"],
  });
});

test("one load does not affect the next", () => {
  loadConfig({ server: { port: 9000 } });
  assert.equal(loadConfig().server.port, 8080);
});
