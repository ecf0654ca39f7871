// The files and folders in which programs keep credentials, on Linux and macOS.
import { basename, isAbsolute, join, resolve } from "node:path";
import { memoized } from "../../base/memo.ts";
import { expandTilde, physicalPath } from "../../base/paths.ts";
import { type FileLocation, locationOf } from "./file-location.ts";
import { containsPath, foldCase, isTooWide, LinkResolver } from "./links.ts";

/** On a worker: the physical folders that hold every task's files, and those in them that are this task's. */
export interface TaskFolders {
  hidden: readonly string[];
  own: readonly string[];
}

export interface UserFolders {
  /** Other tasks' files are protected as credentials are. */
  taskFolders?: TaskFolders;
  /** The private key that `remote.tls` names. Whoever has it can run code on the workers. */
  tlsKeyFile?: string;
  /** Covey's user directory. */
  home: string;
  userHome: string;
  env?: Readonly<Record<string, string | undefined>>;
}

/**
 * Each line is `folder: name, name…`, or a path alone. A line that starts with a variable applies only if the variable
 * is set. Where a program's folder also holds code or documents, only its credential files are listed.
 */
const LOCATIONS = `
  # SSH, GnuPG, keychains and password stores
  ~: .ssh, .gnupg, .password-store, .pki, .vault-token, .authinfo, .authinfo.gpg, .op, Library/Keychains
  $XDG_DATA_HOME: keyrings, kwalletd, python_keyring, gopass, pki
  $XDG_CONFIG_HOME: op, sops/age, Bitwarden CLI
  $GNUPGHOME
  $PASSWORD_STORE_DIR
  $SOPS_AGE_KEY_FILE
  /Library/Keychains
  /etc: shadow, ssh/ssh_host_rsa_key, ssh/ssh_host_ecdsa_key, ssh/ssh_host_ed25519_key

  # Clouds
  ~: .aws, .azure, .oci, .aliyun, .boto, .s3cfg, .gsutil, .config/gcloud, .terraformrc, .databrickscfg, .mc/config.json
  ~: .terraform.d/credentials.tfrc.json, .pulumi/credentials.json, .fly/config.yml, .wrangler/config, .cloudflared
  ~: .netlify/config.json, .railway/config.json, .sentryclirc, .modal.toml, .kaggle, Library/Preferences/.wrangler/config
  $XDG_CONFIG_HOME: gcloud, doctl, hcloud, scw, linode-cli, openstack, rclone, netlify, stripe, .wrangler/config
  $XDG_CONFIG_HOME: configstore/firebase-tools.json
  $XDG_DATA_HOME: com.vercel.cli
  ~/Library/Application Support: doctl, com.vercel.cli, sops/age, Bitwarden CLI
  $AWS_SHARED_CREDENTIALS_FILE
  $AWS_CONFIG_FILE
  $AWS_WEB_IDENTITY_TOKEN_FILE
  $AZURE_CONFIG_DIR
  $AZURE_FEDERATED_TOKEN_FILE
  $CLOUDSDK_CONFIG
  $GOOGLE_APPLICATION_CREDENTIALS
  $RCLONE_CONFIG
  $TF_CLI_CONFIG_FILE

  # Git and its hosts
  ~: .git-credentials, .git-credential-cache, .gcm, .netrc, _netrc
  $XDG_CONFIG_HOME: git/credentials, gh/hosts.yml, hub, glab-cli
  ~/Library/Application Support: glab-cli
  $GH_CONFIG_DIR: hosts.yml
  $GLAB_CONFIG_DIR: config.yml
  $NETRC

  # Package registries
  ~: .npmrc, .yarnrc, .yarnrc.yml, .bunfig.toml, .pypirc, .pip/pip.conf, .gem/credentials, .bundle/config
  ~: .cargo/credentials, .cargo/credentials.toml, .m2/settings.xml, .m2/settings-security.xml, .gradle/gradle.properties
  ~: .ivy2/.credentials, .sbt/.credentials, .nuget/NuGet/NuGet.Config, .composer/auth.json, .hex/hex.config
  ~: .pub-cache/credentials.json, .huggingface/token, Library/Preferences/pnpm/rc
  $XDG_CONFIG_HOME: pnpm/rc, pnpm/auth.ini, pip/pip.conf, pypoetry/auth.toml, composer/auth.json, NuGet/NuGet.Config
  $XDG_CONFIG_HOME: dart/pub-credentials.json, dart/pub-tokens.json
  $XDG_DATA_HOME: gem/credentials, uv/credentials
  $XDG_CACHE_HOME: huggingface/token, huggingface/stored_tokens
  ~/Library/Application Support: pip/pip.conf, pypoetry/auth.toml, dart/pub-credentials.json, dart/pub-tokens.json
  $NPM_CONFIG_USERCONFIG
  $npm_config_userconfig
  $CARGO_HOME: credentials, credentials.toml
  $GRADLE_USER_HOME: gradle.properties
  $COMPOSER_HOME: auth.json
  $HF_HOME: token, stored_tokens
  $HF_TOKEN_PATH

  # Containers and Kubernetes
  ~: .docker/config.json, .docker/contexts/tls, .docker/machine, .docker/trust/private, .docker/key.pem, .dockercfg
  ~: .kube, .minikube/profiles, .minikube/certs, .minikube/ca.key, .talos
  ~/Library/Preferences/helm: registry, repositories.yaml
  $XDG_CONFIG_HOME: containers/auth.json, helm/registry, helm/repositories.yaml, argocd
  $XDG_RUNTIME_DIR: containers/auth.json
  $DOCKER_CONFIG: config.json, contexts/tls
  $DOCKER_CERT_PATH: key.pem
  $REGISTRY_AUTH_FILE
  $KUBECONFIG
  /var/run/secrets: kubernetes.io, eks.amazonaws.com

  # Databases
  ~: .pgpass, .pg_service.conf, .postgresql, .my.cnf, .mylogin.cnf, .snowsql/config, .snowflake, .dbt/profiles.yml
  $PGPASSFILE
  $PGSERVICEFILE

  # Browsers
  ~: .mozilla, .thunderbird, .librewolf, snap/firefox/common/.mozilla, snap/chromium/common/chromium
  ~/.var/app: org.mozilla.firefox, com.google.Chrome, org.chromium.Chromium, com.brave.Browser, com.microsoft.Edge
  $XDG_CONFIG_HOME: mozilla, google-chrome, google-chrome-beta, google-chrome-unstable, chromium, BraveSoftware
  $XDG_CONFIG_HOME: microsoft-edge, vivaldi, opera
  ~/Library: Safari, Cookies, Containers/com.apple.Safari
  ~/Library/Application Support: Firefox, Google/Chrome, Google/Chrome Beta, Google/Chrome Canary, Chromium
  ~/Library/Application Support: BraveSoftware, Microsoft Edge, Vivaldi, com.operasoftware.Opera, Arc

  # Other agents. Their settings can hold keys, as variables or as the headers of MCP servers
  ~: .claude.json, .claude.json.backup, .claude/.credentials.json, .claude/settings.json, .claude/backups
  ~: .codex/auth.json, .codex/.credentials.json, .codex/config.toml, .cursor/mcp.json, .cursor/auth.json
  ~: .gemini/oauth_creds.json, .gemini/mcp-oauth-tokens.json, .gemini/.env, .gemini/settings.json
  ~: .qwen/oauth_creds.json, .qwen/.env, .qwen/settings.json, .copilot/config.json, .copilot/mcp-config.json
  ~: .aider.conf.yml, .aider/oauth-keys.env, .continue/config.json, .continue/config.yaml, .continue/.env
  ~: .pi/agent/auth.json, .cline/data/secrets.json, .codeium/windsurf/mcp_config.json, .mcp-auth, .ollama/id_ed25519
  $XDG_CONFIG_HOME: github-copilot, cursor/auth.json, goose/secrets.yaml, opencode/opencode.json, opencode/opencode.jsonc
  $XDG_CONFIG_HOME: Claude/claude_desktop_config.json, Cursor/User/globalStorage/state.vscdb
  $XDG_DATA_HOME: opencode/auth.json, opencode/mcp-auth.json, amp/secrets.json
  ~/Library/Application Support: Claude/claude_desktop_config.json, Cursor/User/globalStorage/state.vscdb
  $CLAUDE_CONFIG_DIR: .credentials.json, .claude.json, settings.json
  $CODEX_HOME: auth.json, .credentials.json, config.toml

  # Covey. Its settings can hold headers, and its database has the conversations of every project
  $COVEY_HOME: keys, settings.json, covey.db, covey.db-wal, covey.db-shm
`;

/**
 * Default folders, in the home folder. They are protected even if the variable is set, since some programs ignore it.
 */
const DEFAULT_FOLDERS: Record<string, string> = {
  XDG_CONFIG_HOME: ".config",
  XDG_DATA_HOME: ".local/share",
  XDG_CACHE_HOME: ".cache",
  COVEY_HOME: ".covey",
};

const TABLE = LOCATIONS.split("\n")
  .map((line) => line.trim())
  .filter((line) => line && !line.startsWith("#"))
  .map((line) => {
    const [folder = "", names = ""] = line.split(": ");
    return { folder, names: names.split(", ") };
  });

const PROCESS_ENVIRONMENT = /^\/proc\/[^/]+\/(task\/[^/]+\/)?(environ|mem)$/;

/**
 * The paths from the table, whether they exist or not, with links not resolved. Only a variable's path can be relative.
 */
const credentialPaths = memoized(({ home, userHome, env, tlsKeyFile }: UserFolders): string[] => {
  function foldersFor(folder: string): string[] {
    if (!folder.startsWith("$")) return [expandTilde(folder, userHome)];
    const name = folder.slice(1);
    const value = name === "COVEY_HOME" ? home : (env?.[name] ?? "");
    const given = (name === "KUBECONFIG" ? value.split(":") : [value]).filter(Boolean);
    const usual = DEFAULT_FOLDERS[name] ? [join(userHome, DEFAULT_FOLDERS[name])] : [];
    return [...usual, ...given.map((path) => expandTilde(path, userHome))];
  }
  const locations = TABLE.flatMap(({ folder, names }) =>
    foldersFor(folder).flatMap((parent) => names.map((name) => join(parent, name).replace(/(?<=.)\/$/, ""))),
  );
  return [...new Set([...locations, ...(tlsKeyFile ? [expandTilde(tlsKeyFile, userHome)] : [])])];
});

/**
 * Whether a file that is to go into a prompt is a link to a credential. Few such files are links, so start-up seldom
 * has to scan the credential locations.
 */
export function linksToCredential(folders: UserFolders, cwd: string, path: string): boolean {
  const location = locationOf(cwd, path);
  return (
    basename(location.named) !== basename(location.physical) && new Credentials(folders, cwd).at(location) !== null
  );
}

/** A snapshot of where the credentials are on disk, with links resolved. */
export class Credentials {
  /** Every location in the table, and every link near the top of such a folder. Most do not exist. */
  readonly locations: readonly FileLocation[];
  /** Each location, under both its named and its physical path, with letter case folded. */
  readonly #byPath = new Map<string, FileLocation>();
  readonly #ownFolders: readonly string[];

  constructor(folders: UserFolders, cwd: string, links = new LinkResolver()) {
    const userHome = physicalPath(folders.userHome, ".");
    this.locations = credentialPaths(folders)
      .flatMap((location) => links.withLinksInside(isAbsolute(location) ? location : resolve(cwd, location)))
      .filter(({ physical }) => !isTooWide(physical, userHome))
      .concat(folders.taskFolders?.hidden.map((path) => ({ named: path, physical: path })) ?? []);
    this.#ownFolders = folders.taskFolders?.own ?? [];
    for (const location of this.locations)
      for (const path of new Set([location.physical, location.named])) this.#byPath.set(foldCase(path), location);
  }

  /** The credential that the file is or lies in, under the name that its program uses; `null` for any other file. */
  at({ named, physical }: FileLocation): FileLocation | null {
    if (PROCESS_ENVIRONMENT.test(physical)) return { named: "/proc/*/environ", physical };
    const name = this.#nameOf(physical) ?? (named === physical ? null : this.#nameOf(named));
    return name === null ? null : { named: name, physical };
  }

  /** The credentials that a recursive read of the folder would reach. `folder` has its links resolved. */
  below(folder: string): FileLocation[] {
    const inside = this.locations.filter(({ physical }) => containsPath(folder, physical));
    const hasProcesses = /^\/(proc(\/\d+(\/task(\/\d+)?)?)?)?$/.test(folder);
    return hasProcesses ? [...inside, { named: "/proc/*/environ", physical: `/proc/${process.pid}/environ` }] : inside;
  }

  #nameOf(path: string): string | null {
    if (this.#ownFolders.some((folder) => containsPath(folder, path))) return null;
    const folded = foldCase(path);
    for (let end = folded.length, depth = 0; end > 0; end = folded.lastIndexOf("/", end - 1), depth++) {
      const location = this.#byPath.get(folded.slice(0, end));
      if (location) return depth === 0 ? location.named : join(location.named, ...path.split("/").slice(-depth));
    }
    return null;
  }
}
