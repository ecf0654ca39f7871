const FRONTS = ["tui", "print", "rpc", "trace", "pane", "acp", "mcp-server"];

/** Top to bottom. A folder may import only from the lines below its own. */
const LAYERS = [
  ["cli"],
  [...FRONTS, "server", "worker"],
  ["client"],
  ["library"],
  ["extensions"],
  ["api"],
  ["runtime"],
  ["session"],
  ["commands", "extension-host"],
  ["drivers", "rewind"],
  ["remote"],
  ["environment"],
  ["tree"],
  ["agent"],
  ["tools"],
  ["checkpoints"],
  ["workspace", "languages"],
  ["sandbox"],
  ["policy"],
  ["model"],
  ["roles"],
  ["settings", "store", "process"],
  ["contract", "secrets"],
  ["base"],
];

const folders = (names) => `^src/(${names.join("|")})/`;
const forbid = (name, from, to) => ({ name, severity: "error", from, to });

module.exports = {
  forbidden: [
    ...LAYERS.flatMap((layer, index) =>
      layer.map((name) =>
        forbid(
          `${name}-imports-only-downwards`,
          { path: folders([name]) },
          { path: "^src/", pathNot: folders([name, ...LAYERS.slice(index + 1).flat()]) },
        ),
      ),
    ),
    forbid("every-folder-has-a-layer", { path: "^src/.+/", pathNot: folders(LAYERS.flat()) }, {}),
    forbid(
      "extensions-reach-covey-only-through-the-api",
      { path: folders(["extensions"]) },
      {
        path: "^src/",
        pathNot: ["^src/extensions/", "^src/api/index\\.ts$", "^src/base/", "^src/contract/enums\\.ts$"],
      },
    ),
    forbid(
      "no-extension-imports-another",
      { path: "^src/extensions/([^/]+)/" },
      { path: "^src/extensions/[^/]+/", pathNot: "^src/extensions/($1|crew)/" },
    ),
    forbid(
      "a-front-holds-only-the-client",
      { path: `^src/(${FRONTS.join("|")})/` },
      { path: "^src/", pathNot: ["^src/$1/", "^src/client/[^/]+$", folders(["contract", "base"])] },
    ),
    forbid(
      "the-client-interface-knows-no-core",
      { path: "^src/client/[^/]+$" },
      { path: "^src/", pathNot: ["^src/client/[^/]+$", folders(["contract", "base"])] },
    ),
    forbid(
      "a-driver-knows-no-merge",
      // `inspectors` holds no driver: it briefs the agents that assess a merge.
      { path: "^src/drivers/[^/]+/", pathNot: "^src/drivers/inspectors/" },
      { path: [folders(["workspace"]), "^src/environment/(agent-worktrees|answer-checks|session-environments)"] },
    ),
    forbid("git-knows-no-worktree", { path: "^src/workspace/git/" }, { path: "^src/workspace/(pool|worktree|merge)/" }),
    forbid("the-pool-knows-no-task", { path: "^src/workspace/pool/" }, { path: "^src/workspace/(worktree|merge)/" }),
    forbid("a-worktree-knows-no-merge", { path: "^src/workspace/worktree/" }, { path: "^src/workspace/merge/" }),
    forbid("the-tree-knows-no-model", { path: folders(["tree"]) }, { path: folders(["agent", "tools", "model"]) }),
    forbid("no-cycles", {}, { circular: true }),
  ],
  options: { tsPreCompilationDeps: true, includeOnly: "^src/" },
};
