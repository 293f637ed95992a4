declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);

  return isRounded && context?.source ? JSON.rawJSON(context.source) : value;
}

/** Like JSON.parse, but a 64-bit integer in params keeps its digits when it is shown or sent. */
export function parseJson(text: string): unknown {
  return JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);
}
