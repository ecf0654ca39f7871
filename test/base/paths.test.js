import { relative } from "node:path";
import { expect, test } from "vitest";
import { isInside } from "../../src/base/paths.ts";

test("a path is inside a folder exactly if the way from the folder does not begin by going up", () => {
  const names = ["a", "ab", "..a", "...", ".", "..", "", "a\n"];
  const paths = names.flatMap((first) => [
    `/${first}`,
    ...names.flatMap((second) => [`/${first}/${second}`, `${first}/${second}`]),
  ]);
  const wrong = paths.flatMap((folder) =>
    paths
      .filter((path) => isInside(folder, path) === (relative(folder, path).split("/")[0] === ".."))
      .map((path) => [folder, path]),
  );
  expect(wrong).toEqual([]);
});
