import { describe, expect, test } from "vitest";
import { allBut, createGuards, lines } from "../../support/guards.js";
import { createWorkspace } from "../../support/workspace.js";

const allowAll = [{ tool: "write" }, { tool: "bash" }, { tool: "write", path: "**" }].map((rule) => ({
  ...rule,
  decision: "allow",
}));

describe("files that other programs run", () => {
  test.each(["ask", "edits", "auto"])("need approval to be written in %s mode, whatever the rules allow", (mode) => {
    const paths =
      `.husky/pre-commit .HUSKY/x lefthook.yml .config/lefthook-local.toml .pre-commit-config.yaml .githooks/pre-push
      .overcommit.yml .simple-git-hooks.json .envrc a/b/.envrc mise.toml .mise.local.toml .vscode/tasks.json a.code-workspace
      .idea/workspace.xml .zed/tasks.json .devcontainer/devcontainer.json .exrc .nvim.lua .dir-locals.el .claude/settings.json
      .claude/hooks/a.sh .claude/worktrees/x/.envrc .cursor/hooks.json .codex/config.toml .gemini/settings.json opencode.json
      .github/hooks/a.json .kilocode/mcp.json ~/.aliases ~/.bashrc ~/.zshenv ~/.config/fish/conf.d/a.fish ~/.gitconfig ~/.config/git/config
      ~/.config/autostart/a.desktop ~/Library/LaunchAgents/a.plist /etc/profile.d/a.sh`.split(/\s+/);
    const { write, run } = createGuards().judge(mode, allowAll);
    expect(allBut("ask", paths, write)).toEqual([]);
    expect(allBut("ask", paths, (path) => run(`echo x | tee -a ${path}`))).toEqual([]);
  });

  test("need approval to be written by inline code, from another commit or through git's settings", () => {
    const { run } = createGuards({ files: [".envrc", ".husky/pre-commit", "a.json"] }).judge("auto");
    const writers = lines(`python3 -c "open('.envrc', 'a').write('x')"
      python3 -c "(Path.home() / '.zshrc').write_text('x')"
      node -e "fs.writeFileSync(path.join('.vscode', 'tasks.json'), '{}')"
      awk -i inplace '{ print }' .envrc
      find .husky -type f -exec sed -i s/a/b/ {} +
      git checkout other -- .husky
      git restore --source other .envrc
      git config core.fsmonitor ./watch
      git config alias.up '!./up'`);
    const others = lines(`python3 -c "print(open('.envrc').read())"
      python3 -c "skip = ['.git', '.idea', '.husky']; open('a.json', 'w')"
      node -e "fs.appendFileSync('.gitignore', '.vscode/')"
      find . -name '*.ts' -exec sed -i s/a/b/ {} +
      find .husky -type f -exec cat {} +
      git checkout -- a.json .envrc
      git restore --staged .envrc
      git config user.name my.helper`);
    expect([allBut("ask", writers, run), allBut("allow", others, run)]).toEqual([[], []]);
  });

  test("may be read freely, and do not include ordinary files", () => {
    const paths = `package.json Makefile AGENTS.md CLAUDE.md .editorconfig .github/workflows/ci.yml src/hooks/a.ts .envrc.example
      .vscode/extensions.json .claude/CLAUDE.md .cursor/rules/a.mdc .claude/worktrees/x/a.ts src/lefthook.go profile`;
    const { write, read } = createGuards({ files: [".claude/settings.json"] }).judge("edits");
    expect([allBut("allow", paths.split(/\s+/), write), read(".envrc")]).toEqual([[], null]);
  });

  test.each(["~/.claude/worktrees/x", "~/.claude/skills/x", "~/.vim/pack/x"])(
    "do not include the files of a project that lies in %s",
    (root) => {
      const { judge, path } = createGuards({ files: [`${root}/.git/HEAD`] });
      const { write, run } = judge("auto", [], { cwd: path(root) });
      expect([write("src/a.ts"), run("touch a")]).toEqual([null, null]);
      expect(allBut("ask", [".envrc", "~/.claude/hooks/a"], write)).toEqual([]);
    },
  );

  test("include the user's own instructions, which reach every project", () => {
    const { write } = createGuards({}).judge("auto");
    expect(allBut("ask", ["~/.claude/CLAUDE.md", "~/.claude/rules/a.md", "~/.covey/AGENTS.md"], write)).toEqual([]);
  });

  test("are found through links, variables and core.hooksPath", () => {
    const g = createGuards({
      files: ["AGENTS.md", "editor/a", "~/dot/zshrc"],
      links: {
        ".vscode": "editor",
        ".git/hooks/pre-commit": "scripts/check.sh",
        "~/.zshrc": "~/dot/zshrc",
        ".claude/CLAUDE.md": "AGENTS.md",
        plain: ".envrc",
      },
      env: (path) => ({ XDG_CONFIG_HOME: path("../xdg"), BASH_ENV: path("../start") }),
    });
    g.write(".git/config", "[include]\r\n\tpath = more\r\n");
    g.write(".git/more", '[core]\r\n\thooksPath = "tools/my hooks" # shared\r\n');
    const { write } = g.judge("auto");
    const paths = ["editor/tasks.json", "scripts/check.sh", "~/dot/zshrc", "plain", "tools/my hooks/pre-push"];
    expect(allBut("ask", [...paths, "../xdg/fish/config.fish", "../start"], write)).toEqual([]);
    expect(allBut("allow", ["AGENTS.md", "scripts/other.sh", "tools/a"], write)).toEqual([]);
  });

  test("need approval to be written by a command that names them", () => {
    const { judge } = createGuards({ files: ["tpl/.envrc", "src/a", ".husky/pre-commit"] });
    const commands = lines(`
      cp a .envrc
      cp tpl/.envrc .
      cp -t .husky a
      cp -r tpl/. .
      rsync -a tpl/ .
      mv src .vscode
      git mv a .envrc
      ln -s a .envrc
      ln -s .husky h
      install -m 755 a .git/hooks/pre-commit
      sed -i.bak s/a/b/ .husky/*
      perl -pi -e s/a/b/ ~/.bashrc
      touch .covey/settings.json
      chmod +x .husky/pre-commit
      curl -sSLo .envrc localhost
      wget -O .envrc localhost
      dd if=a of=.envrc
      tar xf a.tar -C .vscode
      cd .husky && cp ../a pre-push
      for f in .envrc a; do sudo touch "$f"; done
      echo x >> "$HOME/.bashrc"
      echo x > "$(some-folder)/.envrc"
      sh -c "cp a $HOME/.zshrc"
      git config --global alias.a '!b'
      git config core.hooksPath src
      git config sequence.editor ./edit
      cp a ~/.ssh/authorized_keys`);
    expect(allBut("ask", commands, judge("auto").run)).toEqual([]);
    expect(judge("edits", [{ command: "cp", decision: "allow" }]).run("cp a .envrc")?.decision).toBe("ask");
    const free = lines(`
      cp .husky/pre-commit a
      cp -r . ../backup
      sed s/a/b/ .envrc
      sed -i s/a/.envrc/ .gitignore
      echo .envrc >> .gitignore
      git add .husky
      git config --global user.name
      git config user.name A
      rm -f .git/index.lock
      cp a "$somewhere"`);
    expect(allBut("allow", free, judge("auto").run)).toEqual([]);
  });

  test("need approval to be written by an MCP tool that names them", () => {
    const { use } = createGuards().judge("auto");
    expect(use({ path: ".envrc" }, "write_file")?.decision).toBe("ask");
    expect([use({ path: ".envrc" }, "read_file"), use({ path: "a", text: ".envrc" }, "write_file")]).toEqual([
      null,
      null,
    ]);
  });

  test("may be written in an agent's own worktree, unless its commands could run them before the review", () => {
    const { judge, path, cwd: checkout } = createGuards();
    const root = path("~/.covey/worktrees/w");
    const fence = { root, checkout, worktreeParentFolders: [path("~/.covey/worktrees")], repository: path(".git") };
    const [edits, auto] = ["edits", "auto"].map((mode) => judge(mode, [], { cwd: root, ownFolders: [root], fence }));
    expect([edits.write(".vscode/tasks.json"), auto.write(".husky/pre-commit")]).toEqual([null, null]);
    expect([edits.write(".husky/pre-commit")?.decision, auto.write("~/.bashrc")?.decision]).toEqual(["ask", "ask"]);
  });
});

describe("a merge", () => {
  test.each([
    ["a/.ENVRC", "", "mkdir a; touch a/.ENVRC"],
    [".husky/pre-commit", "", "mkdir .husky; touch .husky/pre-commit"],
    ["tools/pre-push", "git config core.hooksPath tools", "mkdir tools; touch tools/pre-push"],
    ["check.sh", "mkdir -p .git/hooks; ln -s ../../check.sh .git/hooks/pre-push", "touch check.sh"],
    [".github", "", "ln -s elsewhere .github"],
  ])("that brings %s waits for a review", async (name, before, command) => {
    const w = await createWorkspace();
    if (before) w.sh(before);
    await w.merge(await w.open(command));
    expect(await w.listed()).toMatchObject([{ reason: expect.stringContaining(`It changes ${name}, which other`) }]);
    expect(w.read(name)).toBeNull();
  });

  test("of ordinary files goes ahead without a review", async () => {
    const w = await createWorkspace();
    const command = "mkdir -p .github/workflows; touch package.json CLAUDE.md .github/workflows/ci.yml";
    expect(await w.merge(await w.open(command))).toEqual({ kind: "done" });
  });
});
