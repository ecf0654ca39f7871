import { defineConfig } from "vitest/config";

const markdownAsText = {
  name: "markdown-as-text",
  transform: (text, path) => (path.endsWith(".md") ? `export default ${JSON.stringify(text)};` : undefined),
};

export default defineConfig({
  plugins: [markdownAsText],
  test: {
    setupFiles: ["test/support/setup.js"],
    maxWorkers: 2,
    // Clearing up may mean deleting a whole node_modules, on a busy machine.
    hookTimeout: 120_000,
    projects: [
      {
        extends: true,
        test: { name: "offline", include: ["test/**/*.test.js"], exclude: ["test/install"], testTimeout: 60_000 },
      },
      {
        extends: true,
        test: {
          name: "bench",
          include: ["bench/*.bench.js"],
          testTimeout: 600_000,
          hookTimeout: 600_000,
          disableConsoleIntercept: true,
        },
      },
      {
        extends: true,
        test: {
          name: "soak",
          include: ["soak/*.soak.js"],
          testTimeout: 60_000,
          disableConsoleIntercept: true,
          provide: { seed: Number(process.env.SOAK_SEED ?? Date.now() % 1_000_000) },
        },
      },
      {
        extends: true,
        test: {
          name: "install",
          include: ["test/install/*.test.js"],
          testTimeout: 400_000,
          provide: { machineEnv: { ...process.env } },
        },
      },
    ],
  },
});
