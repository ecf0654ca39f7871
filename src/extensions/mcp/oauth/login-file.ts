import { hash } from "node:crypto";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { OAuthClientInformationMixed, OAuthServerInfo, OAuthTokens } from "@modelcontextprotocol/client";
import type { Host } from "../../../api/index.ts";
import { codeOf } from "../../../base/errors.ts";
import { dig, parseJson } from "../../../base/json.ts";
import { removeDrafts, writeWhole } from "../../../base/whole-files.ts";
import { withFileLock } from "./file-lock.ts";

export interface Login {
  tokens: OAuthTokens;
  /** When the tokens were issued, in milliseconds since 1970. */
  issuedAt: number;
  client: OAuthClientInformationMixed;
  /** Who issued the tokens. It is not discovered again, so a server cannot have a refresh token sent elsewhere. */
  issuer: OAuthServerInfo;
}

/** The private file that holds the log-in for one URL. A server's name plays no part, since a project can reuse it. */
export class LoginFile {
  readonly #path: string;
  readonly #hidden = new Set<string>();

  constructor(
    private readonly host: Pick<Host, "home" | "addSecret">,
    url: URL,
  ) {
    this.#path = join(host.home, "keys", "mcp", `${hash("sha256", url.href)}.json`);
  }

  /** A damaged file counts as no log-in, so that logging in again mends it. */
  read(): Login | undefined {
    try {
      const login = parseJson(readFileSync(this.#path, "utf8"));
      const texts = [
        dig(login, "tokens", "access_token"),
        dig(login, "client", "client_id"),
        dig(login, "issuer", "authorizationServerUrl"),
      ];
      return texts.every((text) => typeof text === "string") ? this.#hideSecrets(login as Login) : undefined;
    } catch (error) {
      if (codeOf(error) === "ENOENT") return undefined;
      throw error;
    }
  }

  /** Replaces the log-in with what `change` returns, and returns that. Only one process at a time does so. */
  update(change: (login: Login | undefined) => Promise<Login | undefined>): Promise<Login | undefined> {
    mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
    return withFileLock(`${this.#path}.lock`, async () => {
      const before = this.read();
      const login = await change(before);
      if (!login) rmSync(this.#path, { force: true });
      else if (login !== before) this.#write(this.#hideSecrets(login));
      return login;
    });
  }

  /** Readers take no lock, so the file is replaced in one step. */
  #write(login: Login): void {
    removeDrafts(this.#path);
    writeWhole(this.#path, `${JSON.stringify(login, null, 2)}\n`, 0o600);
  }

  #hideSecrets(login: Login): Login {
    const { tokens, client } = login;
    for (const secret of [tokens.access_token, tokens.refresh_token, tokens.id_token, client.client_secret]) {
      if (!secret || this.#hidden.has(secret)) continue;
      this.#hidden.add(secret);
      this.host.addSecret(secret);
    }
    return login;
  }
}
