// Turns the `remote` setting into what a connection needs: the address, the certificates and the key.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { createSecureContext } from "node:tls";
import { messageOf, UsageError } from "../base/errors.ts";
import { expandTilde } from "../base/paths.ts";
import type { Environment } from "../process/processes.ts";
import { type RemoteSettings, remoteKeyVariable } from "../settings/remote.ts";

/** In the form that both of Temporal's packages take. */
export interface Access {
  address: string;
  apiKey?: string;
  tls:
    | false
    | { serverRootCACertificate?: Buffer; clientCertPair?: { crt: Buffer; key: Buffer }; serverNameOverride?: string };
}

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;

export function accessOf(settings: RemoteSettings, env: Environment): Access {
  const { address } = settings;
  const variable = remoteKeyVariable(settings);
  const apiKey = env[variable]?.trim() || undefined;
  if (settings.apiKeyEnv && !apiKey) throw new UsageError(`"remote.apiKeyEnv" names ${variable}, which is not set.`);
  // gRPC's own error would quote the key.
  if (apiKey && /[^ -~]/.test(apiKey))
    throw new UsageError(`${variable} holds a line break or another character that an API key cannot have.`);
  const tls = settings.tls ?? apiKey !== undefined;
  if (tls) return { address, apiKey, tls: tls === true ? {} : readCertificates(tls, env.HOME || homedir()) };
  if (apiKey && !LOOPBACK.test(address))
    throw new UsageError(
      `The key in ${variable} would be sent to ${address} in clear. Remove "tls": false from "remote", or unset the variable.`,
    );
  return { address, apiKey, tls: false };
}

function readCertificates(tls: Extract<RemoteSettings["tls"], object>, userHome: string): Access["tls"] {
  const [ca, crt, key] = (["caFile", "certFile", "keyFile"] as const).map((name) => {
    const path = tls[name];
    if (!path) return undefined;
    try {
      const content = readFileSync(expandTilde(path, userHome));
      if (!content.includes("-----BEGIN ")) throw new Error(`${path} is not in the PEM format`);
      return content;
    } catch (error) {
      throw new UsageError(`"remote.tls.${name}" cannot be read: ${messageOf(error)}.`);
    }
  });
  if (!crt !== !key) throw new UsageError('"remote.tls" needs both "certFile" and "keyFile", or neither.');
  try {
    createSecureContext({ cert: crt, key });
  } catch (error) {
    throw new UsageError(`"certFile" and "keyFile" in "remote.tls" are not a usable pair: ${messageOf(error)}.`);
  }
  return {
    serverRootCACertificate: ca,
    clientCertPair: crt && key && { crt, key },
    serverNameOverride: tls.serverName,
  };
}
