/** The protocol's messages as bytes. */
import { Decoder, Encoder } from "@msgpack/msgpack";
import { DroverError } from "./errors.js";
import type { Keys } from "./values.js";

export const REQUEST = 0;
export const REPLY = 1;
export const NOTIFICATION = 2;

export type Incoming =
  | [kind: typeof REPLY, id: number, error: { code: string; message: string } | null, unknown]
  | [kind: typeof NOTIFICATION, method: string, [Keys]];

const MAX_MESSAGE = 4 << 20;
const encoder = new Encoder({ ignoreUndefined: true, maxDepth: 32 });

export function encodeRequest(id: number, method: string, keys: Keys): Uint8Array {
  // The encoder's own copy would have memory to itself, and this one comes from a pool.
  const bytes = Buffer.from(encoder.encodeSharedRef([REQUEST, id, method, [keys]]));
  if (bytes.length > MAX_MESSAGE) {
    throw new DroverError("too_large", `this ${method} is over 4 MiB, the limit of a request`);
  }
  return bytes;
}

// The library gives up on a stream that has this key, which anyone can put in a job's params.
// So it is read as a symbol, and then made an ordinary key, as JSON.parse would.
const PROTO = "__proto__";
const STAND_IN = Symbol(PROTO);

function restoreProtoKeys(value: unknown): void {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return;
  if (STAND_IN in value) {
    const ordinary = { enumerable: true, writable: true, configurable: true };
    Object.defineProperty(value, PROTO, { ...ordinary, value: value[STAND_IN] });
    delete value[STAND_IN];
  }
  for (const item of Object.values(value)) restoreProtoKeys(item);
}

export async function decodeEach(
  stream: AsyncIterable<Uint8Array>,
  onMessage: (message: Incoming) => void,
): Promise<void> {
  let hasStandIn = false;
  const decoder = new Decoder({
    mapKeyConverter: (key) => (key instanceof Uint8Array ? textOf(key) : (key as string)),
    keyDecoder: {
      canBeCached: (length) => length === PROTO.length,
      decode(bytes, offset, length) {
        const key = textOf(bytes.subarray(offset, offset + length));
        hasStandIn ||= key === PROTO;
        return key === PROTO ? (STAND_IN as unknown as string) : key;
      },
    },
  });
  for await (const message of decoder.decodeStream(stream)) {
    if (hasStandIn) restoreProtoKeys(message);
    hasStandIn = false;
    onMessage(message as Incoming);
  }
}

function textOf(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
}

/** For JSON.stringify. Text that is not UTF-8 arrives as bytes, and gets U+FFFD as in droverctl. */
export function bytesAsText(this: Keys, key: string, value: unknown): unknown {
  const original = this[key];
  return original instanceof Uint8Array ? textOf(original) : value;
}
