import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../base/errors.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import type { Git, GitOptions } from "../git/git.ts";
import { fromRaw } from "../git/raw-path.ts";
import { hideLogin, publicUrl } from "./remote-url.ts";

const LIST_LIMIT_SECONDS = 30;
const TRANSFER_LIMIT_SECONDS = 30 * 60;
const RETRY_DELAYS_MS = [500, 2000];
/** Failures that another try would not mend. */
const LASTING =
  /did not finish within|couldn't find remote ref|hook declined|Authentication failed|could not read \w+ for/;

/** Git has no terminal. These keep it, SSH and credential managers from opening a window instead. */
const NO_PROMPTS = { GIT_ASKPASS: "", SSH_ASKPASS_REQUIRE: "never", GCM_INTERACTIVE: "never" };

const CONFIG = [
  "credential.interactive=false",
  "http.lowSpeedLimit=1",
  "http.lowSpeedTime=60",
  "maintenance.auto=false",
  "fetch.writeCommitGraph=false",
  "fetch.bundleURI=",
  "push.negotiate=false",
  // Options such as `merge_request.create` are meant for the user's own pushes.
  "push.pushOption=",
];

const UPLOAD_PACK = "--upload-pack=git-upload-pack";
const FETCH = ["fetch", UPLOAD_PACK, "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
const PUSH = [
  ...["push", "--receive-pack=git-receive-pack", "--quiet", "--no-verify", "--no-follow-tags"],
  ...["--no-signed", "--recurse-submodules=no"],
];

/** A git remote. It is always addressed by URL, because git would keep remote-tracking refs for a name. */
export class GitRemote {
  /** The URL without its login. */
  readonly name: string;
  readonly #withoutLogins: (text: string) => string;

  constructor(
    private readonly git: Git,
    private readonly urls: { fetch: string; push: string; expanded: string },
    secrets: Secrets,
  ) {
    this.name = publicUrl(urls.expanded);
    const hiders = [...new Set(Object.values(urls))].map((url) => hideLogin(url, secrets));
    this.#withoutLogins = (text) => hiders.reduce((rest, hide) => hide(rest), text);
  }

  /** Maps the refs that match a pattern to their commits. */
  async list(patterns: readonly string[], signal?: AbortSignal): Promise<Map<string, string>> {
    const args = ["ls-remote", UPLOAD_PACK, "--", this.urls.fetch, ...patterns];
    const output = await this.#run("read", args, LIST_LIMIT_SECONDS, { signal });
    return new Map([...fromRaw(output).matchAll(/^(\w+)\t(.+)$/gm)].map(([, oid = "", ref = ""]) => [ref, oid]));
  }

  /** A refspec without a destination only adds objects. */
  async fetch(refspecs: readonly string[], flags: readonly string[], options: GitOptions): Promise<void> {
    const args = [...FETCH, "--refmap=", ...flags, "--", this.urls.fetch, ...refspecs];
    await withRetries(() => this.#run("fetch from", args, TRANSFER_LIMIT_SECONDS, options), options.signal);
  }

  async push(refspecs: readonly string[], signal?: AbortSignal): Promise<void> {
    const limit = refspecs.every((refspec) => refspec.startsWith(":")) ? LIST_LIMIT_SECONDS : TRANSFER_LIMIT_SECONDS;
    const args = [...PUSH, "--", this.urls.push, ...new Set(refspecs)];
    await withRetries(() => this.#run("push to", args, limit, { signal }), signal);
  }

  async #run(verb: string, args: string[], seconds: number, { signal, config = [] }: GitOptions): Promise<string> {
    const ending = new AbortController();
    const end = () => ending.abort(new Error(`It did not finish within ${seconds} seconds.`));
    const timer = setTimeout(end, seconds * 1000);
    signal?.addEventListener("abort", end);
    try {
      signal?.throwIfAborted();
      return await this.git.run(args, { env: NO_PROMPTS, config: [...CONFIG, ...config], signal: ending.signal });
    } catch (error) {
      signal?.throwIfAborted();
      throw new Error(`Could not ${verb} the git remote ${this.name}. ${this.#withoutLogins(messageOf(error))}`);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
    }
  }
}

/** A dropped connection, or a ref that another push has locked, must not cost a task its work. */
async function withRetries(transfer: () => Promise<string>, signal?: AbortSignal): Promise<string> {
  for (const delay of RETRY_DELAYS_MS) {
    try {
      return await transfer();
    } catch (error) {
      if (LASTING.test(messageOf(error))) throw error;
      await sleep(delay, null, { signal }).catch(() => signal?.throwIfAborted());
    }
  }
  return transfer();
}

/** Applies the user's `insteadOf` rules. It does not contact the remote. */
export const expandUrl = async (git: Git, url: string): Promise<string> =>
  fromRaw(await git.runTrimmed(["ls-remote", "--get-url", "--", url]));
