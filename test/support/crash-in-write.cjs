// Preloaded into the command: it is killed just before a file tool puts the file "written" in its place.
const fs = require("node:fs");

const { renameSync } = fs;

fs.renameSync = (from, to) => {
  if (String(to).endsWith("/written")) process.kill(process.pid, "SIGKILL");
  renameSync(from, to);
};
