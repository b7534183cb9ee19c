/** Where Compass is and who is calling: from options, else variables, else `compass up`. */

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { SettingsError } from "./errors.js";

export interface ClientOptions {
  /** host:port. By default COMPASS_URL, and likewise the next four. */
  url?: string;
  key?: string;
  workspace?: string;
  /** By default it is on beyond loopback, or with a `caFile`. */
  tls?: boolean;
  caFile?: string;
  /** For one attempt at a call: 30. */
  timeoutSeconds?: number;
  /** For which a call or a first attach is retried: 30. */
  retrySeconds?: number;
}

export interface Endpoint {
  url: string;
  tls: boolean;
  ca: Buffer | undefined;
}

export interface Credentials {
  key: string;
  workspace: string;
}

const HOST_PORT = /^(\[[0-9a-f:.]+\]|[a-z0-9._-]+):([0-9]{1,5})$/;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export function resolveSettings(options: ClientOptions): [Endpoint, Credentials] {
  let url = options.url || variable("COMPASS_URL");
  let key = options.key ?? variable("COMPASS_KEY");
  if (url === undefined || key === undefined) {
    const local = localFleet();
    url ??= local.get("COMPASS_URL");
    // The local admin's key goes to the local fleet and nowhere else.
    if (url === local.get("COMPASS_URL")) key ??= local.get("COMPASS_KEY");
  }
  if (!url) throw new SettingsError("No Compass was found. Run `compass up`, or set COMPASS_URL.");
  url = url.trim().toLowerCase();
  const [, host, port] = HOST_PORT.exec(url) ?? [];
  if (!host || Number(port) > 65_535) {
    // The value is not quoted: a mistaken one may hold a password or a key.
    throw new SettingsError("COMPASS_URL must be host:port with no scheme, like 127.0.0.1:50051.");
  }
  const caFile = options.caFile ?? variable("COMPASS_TLS_CA_FILE");
  const tls = options.tls ?? tlsVariable() ?? (Boolean(caFile) || !LOOPBACK.test(host));
  const workspace = options.workspace ?? variable("COMPASS_WORKSPACE") ?? "";
  const ca = tls && caFile ? readFileSync(caFile) : undefined;
  return [{ url, tls, ca }, credentials(key ?? "", workspace)];
}

export function credentials(key: string, workspace: string): Credentials {
  // Checked here because Node would quote a malformed header in its error.
  for (const [name, value] of Object.entries({ KEY: key, WORKSPACE: workspace })) {
    if (!/^[!-~]{0,256}$/.test(value.trim())) {
      throw new SettingsError(`COMPASS_${name} has characters that none has. Check it.`);
    }
  }
  return { key: key.trim(), workspace: workspace.trim() };
}

function variable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

function tlsVariable(): boolean | undefined {
  const value = variable("COMPASS_TLS")?.toLowerCase();
  if (value !== undefined && !/^(on|true|1|off|false|0)$/.test(value)) {
    throw new SettingsError("Set COMPASS_TLS to `on` or `off`, or unset it.");
  }
  return value === undefined ? undefined : /^(on|true|1)$/.test(value);
}

function localFleet(): Map<string, string> {
  const usual = process.platform === "darwin" ? "Library/Application Support" : ".local/share";
  const path = join(variable("XDG_DATA_HOME") ?? join(homedir(), usual), "compass", "env");
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  return new Map([...text.matchAll(/^(\w+)=(.*)$/gm)].map(([, a = "", b = ""]) => [a, b]));
}
