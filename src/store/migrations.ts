/**
 * Entry `n` takes a database from format `n` to `n + 1`. Once released, an entry never changes: add the next.
 * Free text is stored as JSON, because the SQLite binding cuts plain text at a NUL byte.
 */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE trusted_projects (root TEXT PRIMARY KEY) STRICT;

  CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    cwd TEXT NOT NULL,
    choices TEXT NOT NULL,
    used_at INTEGER NOT NULL,
    run TEXT
  ) STRICT;
  CREATE INDEX sessions_by_cwd ON sessions (cwd, used_at);

  CREATE TABLE agents (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    parent TEXT REFERENCES agents (id) ON DELETE CASCADE,
    depth INTEGER NOT NULL,
    spawn_key TEXT UNIQUE,
    spec TEXT NOT NULL,
    state TEXT NOT NULL,
    outcome TEXT,
    created_at INTEGER NOT NULL,
    started_at INTEGER,
    ended_at INTEGER,
    earlier_ms INTEGER NOT NULL,
    first_answer TEXT NOT NULL,
    is_paused INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX agents_by_session ON agents (session);
  CREATE INDEX agents_by_parent ON agents (parent);

  CREATE TABLE mail (
    id INTEGER PRIMARY KEY,
    recipient TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    sender TEXT,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    held INTEGER NOT NULL,
    delivered INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX mail_by_recipient ON mail (recipient, delivered);

  CREATE TABLE prefixes (hash TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

  CREATE TABLE conversations (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    prefix TEXT NOT NULL REFERENCES prefixes,
    fork_of INTEGER REFERENCES conversations,
    fork_after INTEGER,
    inherited INTEGER NOT NULL DEFAULT 0,
    started_call TEXT
  ) STRICT;
  CREATE INDEX conversations_by_agent ON conversations (agent);
  CREATE INDEX conversations_by_prefix ON conversations (prefix);
  CREATE INDEX conversations_by_source ON conversations (fork_of) WHERE fork_of IS NOT NULL;

  CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX messages_by_conversation ON messages (conversation);

  CREATE TABLE model_calls (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    agent TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost_usd REAL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX model_calls_by_agent ON model_calls (agent);
  CREATE INDEX model_calls_by_session ON model_calls (session);

  CREATE TABLE reservations (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    account TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost_usd REAL NOT NULL
  ) STRICT;

  CREATE TABLE records (
    number INTEGER PRIMARY KEY,
    extension TEXT NOT NULL,
    key TEXT NOT NULL,
    body TEXT NOT NULL,
    session TEXT REFERENCES sessions ON DELETE CASCADE,
    UNIQUE (extension, key)
  ) STRICT;
  CREATE INDEX records_by_session ON records (session);

  CREATE TABLE tool_calls (
    agent TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    facts TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX tool_calls_by_agent ON tool_calls (agent);

  CREATE TABLE waits (
    agent TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX waits_by_agent ON waits (agent);

  CREATE TABLE folders (root TEXT PRIMARY KEY, port INTEGER NOT NULL UNIQUE, body TEXT NOT NULL) STRICT;

  CREATE TABLE worktrees (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent TEXT,
    state TEXT NOT NULL,
    body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX worktrees_by_agent ON worktrees (agent);
  CREATE INDEX worktrees_by_state ON worktrees (state);

  CREATE TABLE landings (root TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

  CREATE TABLE merged_files (
    target TEXT NOT NULL,
    session TEXT NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (target, session, path)
  ) STRICT;
  `,
  // Format 1 kept an agent's authority inside `driver`, a group's limits beside it, and `isolation` as an object.
  // A damaged row is left as it is, so that the other sessions still open.
  `
  UPDATE agents SET spec = json_patch(
    json_set(
      json_remove(spec, '$.group'),
      '$.authority', json_remove(spec -> 'driver', '$.model', '$.effort', '$.roleInstructions', '$.maxTurns'),
      '$.isolation', iif(spec -> 'isolation' IS NULL, 'none', 'worktree'),
      '$.driver', json(iif(
        spec -> 'group' IS NULL,
        json_set(
          json_remove(spec -> 'driver', '$.mode', '$.modeWithoutTask', '$.readOnly', '$.tools', '$.sourced', '$.folders'),
          '$.kind', 'model'
        ),
        json_object('kind', 'group', 'model', spec -> '$.driver.model', 'limits', spec -> 'group')
      ))
    ),
    json_object('worktreeObstacle', spec -> '$.isolation.obstacle', 'isNeverMerged', spec -> '$.isolation.isNeverMerged')
  ) WHERE json_valid(spec);

  -- An older Covey that was running during the upgrade must stop, and not write agents in format 1.
  CREATE TRIGGER agents_in_format_2 BEFORE INSERT ON agents WHEN NEW.spec -> '$.driver.kind' IS NULL BEGIN
    SELECT RAISE(ABORT, 'a newer Covey has upgraded this database, so start Covey again and recover the session');
  END;

  -- In format 1 a landing held one merge, whose fields were its own.
  UPDATE landings SET body = json_set(
    json_remove(body, '$.worktree', '$.session', '$.base'),
    '$.merges', json_array(json_object('worktree', body ->> 'worktree', 'base', body ->> 'base'))
  ) WHERE json_valid(body);

  CREATE INDEX unread_mail ON mail (recipient, delivered, kind, sender, held) WHERE delivered = 0;

  CREATE TABLE placeholder_salt (salt TEXT NOT NULL) STRICT;
  INSERT INTO placeholder_salt VALUES (hex(randomblob(16)));

  CREATE TABLE checkpoints (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    place TEXT NOT NULL,
    reverted_by INTEGER,
    body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX checkpoints_by_session ON checkpoints (session);
  CREATE INDEX checkpoints_by_agent ON checkpoints (session, body ->> 'agent') WHERE json_valid(body);

  CREATE TABLE running_commands (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    body TEXT NOT NULL
  ) STRICT;

  CREATE TABLE branches (id TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

  CREATE INDEX tasks_by_recipient ON mail (recipient)
    WHERE kind = 'prompt' OR (kind = 'message' AND json_valid(body) AND body ->> 'isTask');
  CREATE INDEX changes_by_worktree ON tool_calls (facts ->> 'worktree', agent)
    WHERE json_valid(facts) AND (facts ->> 'tool' = 'bash' OR facts ->> '$.filesChanged[0]' NOT NULL);

  ALTER TABLE sessions ADD COLUMN last_ending TEXT;
  ALTER TABLE sessions ADD COLUMN mail_at_last_ending INTEGER;
  ALTER TABLE sessions ADD COLUMN absence TEXT;
  `,
];
