// Tells apart the forms of a git remote's URL, and takes the login out of them.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { expandTilde, physicalPath } from "../../base/paths.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import { secretsIn } from "../../secrets/variable-values.ts";

/** People leave an `@` or a `/` in a password unescaped. */
const LOGIN = /^((?:[\w+.-]+::)?[\w+.-]+:\/\/)([^/]*|[^/:@]*:(?!\d*\/)[^@]*)@/;
const SCP_LOGIN = /^[^/:]*@(?=[^/]*:)/;

/** Git's rule: a path has no colon before its first slash. */
const isPath = (url: string): boolean => !/^[^/]*:/.test(url);

/** The folder that the URL names on this machine, or `null`. */
export function localPathOf(url: string, cwd: string): string | null {
  if (url.startsWith("file://")) return physicalPath("/", fileURLToPath(url.replace(/^file:\/\/[^/]*/, "file://")));
  return isPath(url) ? physicalPath("/", resolve(cwd, url)) : null;
}

/** Makes a path absolute, so that it means the same wherever git runs. */
export const absoluteUrl = (url: string, cwd: string, userHome: string): string =>
  isPath(url) ? resolve(cwd, expandTilde(url, userHome)) : url;

/** The form in which a URL is shown, stored and compared. */
export const publicUrl = (url: string): string =>
  localPathOf(url, "/") ??
  url
    .replace(LOGIN, "$1")
    .replace(SCP_LOGIN, "")
    .replace(/(?<=:\/\/.*)[?#].*$/, "")
    .replace(/\/+$/, "");

/** Whether two URLs name the same path, as a repository's HTTPS and SSH addresses do. */
export function haveSamePath(one: string, other: string): boolean {
  const pathOf = (url: string) => publicUrl(url).replace(/^([\w+.-]+:\/\/[^/]*|[^/]*:)?\/?|\.git$/g, "");
  return pathOf(one) === pathOf(other);
}

/** Makes the URL's login a known secret. Returns a function that takes it out of git's messages. */
export function hideLogin(url: string, secrets: Secrets): (text: string) => string {
  const login = LOGIN.exec(url)?.[2];
  const found = login?.includes(":") ? secretsIn("URL", url, false) : [];
  // A token often stands in the user's place.
  const isToken = login && !login.includes(":") && login.length >= 20;
  for (const secret of isToken ? secretsIn("TOKEN", login, false) : found) secrets.add(secret);
  return (text) => secrets.redact((login ? text.replaceAll(`${login}@`, "") : text).replace(/(?<=:\/\/)[^/\s]*@/g, ""));
}
