/** One connection to a supervisor, by its socket or through its gateway. */
import { once } from "node:events";
import * as fs from "node:fs";
import * as net from "node:net";
import * as os from "node:os";
import * as path from "node:path";
import { DroverError, messageOf } from "./errors.js";
import type { Keys } from "./values.js";
import { decodeEach, encodeRequest, type Incoming, NOTIFICATION, REPLY } from "./wire.js";

export interface ConnectOptions {
  /** The supervisor's directory. Default: DROVER_DIR, or where droverctl looks. */
  directory?: string;
  /** drover://HOST:PORT, or drovers://HOST:PORT for TLS. Default: DROVER_SERVER. */
  server?: string;
  /** Default: DROVER_TOKEN. */
  token?: string;
  /** The certificates to trust in place of Node's own. Default: DROVER_CA_FILE. */
  caFile?: string;
}

interface Remote {
  server: string;
  host: string;
  port: number;
  secure: boolean;
  token: string;
  ca?: Buffer;
}

export type Address = { directory: string } | Remote;

const CONNECT_TIMEOUT_MS = 10_000;
const KEEPALIVE_MS = 30_000;
const O_PATH = 0o10000000;

function defaultDirectory(): string {
  if (process.geteuid?.() === 0) return "/var/lib/drover";
  return path.join(process.env.XDG_STATE_HOME || path.join(os.homedir(), ".local/state"), "drover");
}

function readCertificates(file: string): Buffer {
  try {
    return fs.readFileSync(file);
  } catch (error) {
    throw new DroverError("invalid", `cannot read the CA file: ${messageOf(error)}`);
  }
}

function remoteAddress(server: string, options: ConnectOptions): Remote {
  const match = /^drover(s?):\/\/(?:\[([\da-f:.]+)\]|([^\s:/@]+)):(\d{1,5})\/?$/i.exec(server);
  const port = Number(match?.[4]);
  if (!match || port < 1 || port > 65535) {
    // The value stays out of the message, because someone may have put a token in it.
    throw new DroverError(
      "invalid",
      "the server must be drover://HOST:PORT or drovers://HOST:PORT",
    );
  }
  const token = (options.token || process.env.DROVER_TOKEN)?.trim();
  if (!token) {
    throw new DroverError(
      "invalid",
      `${server} needs a token; make one with droverctl token create, and set DROVER_TOKEN`,
    );
  }
  const secure = Boolean(match[1]);
  const caFile = options.caFile || process.env.DROVER_CA_FILE;
  const ca = secure && caFile ? readCertificates(caFile) : undefined;
  return { server, host: match[2] ?? match[3] ?? "", port, secure, token, ca };
}

export function addressOf(options: ConnectOptions): Address {
  const server = options.server || (!options.directory && process.env.DROVER_SERVER);
  if (server) return remoteAddress(server.trim(), options);
  const directory = options.directory || process.env.DROVER_DIR || defaultDirectory();
  return { directory: path.resolve(directory) };
}

async function connectLocal(directory: string): Promise<net.Socket> {
  const fd = fs.openSync(directory, O_PATH); // so that a path of any length will do
  try {
    const socket = net.connect(`/proc/self/fd/${fd}/drover.sock`);
    await once(socket, "connect");
    return socket;
  } finally {
    fs.closeSync(fd);
  }
}

async function connectRemote({ host, port, secure, ca }: Remote): Promise<net.Socket> {
  const servername = net.isIP(host) ? undefined : host;
  const socket = secure
    ? (await import("node:tls")).connect({ host, port, ca, servername })
    : net.connect({ host, port });
  socket.setTimeout(CONNECT_TIMEOUT_MS, () => socket.destroy(new Error("it does not answer")));
  await once(socket, secure ? "secureConnect" : "connect");
  return socket.setNoDelay().setKeepAlive(true, KEEPALIVE_MS);
}

function unreachable(address: Address, error: unknown): DroverError {
  const { code = "" } = error as NodeJS.ErrnoException;
  if ("server" in address) {
    const advice = /CERT|SIGNATURE/.test(code) ? "; check the host's name and DROVER_CA_FILE" : "";
    const cause = messageOf(error).trim() || code;
    return new DroverError("not_running", `cannot reach ${address.server}: ${cause}${advice}`);
  }
  if (code === "EACCES") {
    const advice = "run as the supervisor's user, or join its socket-group";
    return new DroverError("forbidden", `no permission for ${address.directory}; ${advice}`);
  }
  const advice = "run droverctl start, or set DROVER_DIR";
  return new DroverError(
    "not_running",
    `no supervisor in ${address.directory} (${code}); ${advice}`,
  );
}

export type OnReply = (error: DroverError | undefined, result: unknown) => void;

export class Connection {
  isOpen = true;
  onNotification: (method: string, keys: Keys) => void = () => {};
  private onClose: (cause: string) => void = () => {};
  private readonly waiting = new Map<number, OnReply>();
  private readonly unsent: Uint8Array[] = [];
  private lastId = 0;

  static async open(address: Address): Promise<Connection> {
    try {
      if ("directory" in address) return new Connection(await connectLocal(address.directory));
      return await new Connection(await connectRemote(address)).authenticate(address.token);
    } catch (error) {
      const isRefusal = error instanceof DroverError && error.code !== "outcome_unknown";
      throw isRefusal ? error : unreachable(address, error);
    }
  }

  private constructor(readonly socket: net.Socket) {
    socket.on("error", (error) => this.close(error.message));
    decodeEach(socket, (message) => this.receive(message)).then(
      () => this.close("the other side closed it"),
      (error) => this.close(messageOf(error)),
    );
  }

  private async authenticate(token: string): Promise<this> {
    try {
      await this.call("auth", { token });
    } catch (error) {
      this.close("it was refused");
      throw error;
    }
    this.socket.setTimeout(0);
    return this;
  }

  private receive(message: Incoming): void {
    if (!this.isOpen) return;
    if (message[0] === NOTIFICATION) this.onNotification(message[1], message[2][0]);
    if (message[0] !== REPLY) return;
    const [, id, error, result] = message;
    const onReply = this.waiting.get(id);
    this.waiting.delete(id);
    onReply?.(error ? new DroverError(error.code, String(error.message)) : undefined, result);
  }

  /** Unlike a promise, `onReply` runs before the next message is looked at. */
  request(method: string, keys: Keys, onReply: OnReply): void {
    if (!this.isOpen) throw new DroverError("not_running", "the connection is closed");
    this.lastId = (this.lastId + 1) % 2 ** 32;
    const bytes = encodeRequest(this.lastId, method, keys);
    this.waiting.set(this.lastId, onReply);
    // The requests of one turn of the event loop share a write, and so often a commit.
    if (this.unsent.push(bytes) > 1) return;
    process.nextTick(() => this.socket.write(Buffer.concat(this.unsent.splice(0))));
  }

  call(method: string, keys: Keys): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.request(method, keys, (error, result) => (error ? reject(error) : resolve(result)));
    });
  }

  /** `listener` is called before the requests that are left fail; at once, if that is past. */
  whenClosed(listener: (cause: string) => void): void {
    this.onClose = listener;
    if (!this.isOpen) listener("the other side closed it");
  }

  close(cause: string): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.socket.destroy();
    this.onClose(cause);
    const message = `the connection ended before the reply: ${cause}`;
    for (const onReply of this.waiting.values()) {
      onReply(new DroverError("outcome_unknown", message), undefined);
    }
    this.waiting.clear();
  }
}
