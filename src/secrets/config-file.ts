// Finds the secrets in other programs' files, such as `.npmrc`, `.netrc`, a kubeconfig or an SSH key.
import { looksRandom, type SecretValue, secretsIn } from "./variable-values.ts";

/** `name = value` or `name: value`, as INI, TOML, YAML and JSON write them. An inline table is not one value. */
const SETTING =
  /(?<![\w-])(?<before>(?<name>[\w-]{1,64})"?(?:[ \t]*=[ \t]*|:[ \t]+|:(?="))["']?)(?![ \t]*\{[ \t]*[\w-]+[ \t]*=)(?<value>[^\r\n"']+)/g;
/** `set -gx NAME value`, and a line of `fish_variables`. */
const FISH_VARIABLE =
  /\b(?:set|SETUVAR)(?: +-[\w-]+){0,5} +(?<before>(?<name>\w{1,64})(?::| +["']?))(?<value>[^\s"'(][^\s"';]*)/g;
/** Gradle's `password "value"`. */
const GROOVY_PASSWORD = /(?<before>\b(?<name>password)[ \t(]+["'])(?<value>[^\r\n"']+)/g;
const NETRC_PASSWORD = /(?<before>\b(?<name>password)[ \t]+)(?<value>[^\s=:]\S*)/g;
const XML_ELEMENT = /(?<before><(?<name>\w{1,64})>)(?<value>[^<\s]+)/g;
/** A URL with a login, wherever it stands: git has them in section names, as in `[url "https://token@host/"]`. */
const URL_WITH_LOGIN = /\bhttps?:\/\/([^\s"'/@]{1,500})@[^\s"']+/g;
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,20}-----[^-]+/g;
/** A line with no name: in `.git-credentials`, or in a file that holds only a token or only the name of a profile. */
const BARE_LINE = /^[\w+/.~-]+=*$|^\w+:\/\/\S+$/;
/**
 * A value like this names an environment variable, as in `apiKeyEnv`. It is no secret, and is common in source code.
 */
const VARIABLE_NAME = /^[A-Z][A-Z\d]*(_[A-Z\d]+)+$/;

export function secretsInConfigFile(text: string): SecretValue[] {
  const settings = [SETTING, FISH_VARIABLE, GROOVY_PASSWORD, NETRC_PASSWORD, XML_ELEMENT].flatMap((form) => [
    ...text.matchAll(form),
  ]);
  const named = settings
    .filter(({ groups }) => !VARIABLE_NAME.test(groups?.value ?? ""))
    .flatMap(({ groups: { name = "", value = "", before = "" } = {} }) =>
      secretsIn(name, value.trim(), false).map((secret) =>
        secret.value === value.trim() ? { ...secret, before } : secret,
      ),
    );
  const lines = text.trim().split(/\s*\n\s*/);
  const bare = lines.every((line) => BARE_LINE.test(line))
    ? lines.filter((line) => line.includes("://") || looksRandom(line))
    : [];
  const logins = [...text.matchAll(URL_WITH_LOGIN)].flatMap(([url, login = ""]) =>
    !login.includes(":") && looksRandom(login) ? secretsIn("TOKEN", login, false) : secretsIn("URL", url, false),
  );
  return [
    ...named,
    ...logins,
    ...[...(text.match(PRIVATE_KEY) ?? []), ...bare].flatMap((key) => secretsIn("KEY", key, false)),
  ];
}
