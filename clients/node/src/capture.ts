/** Where submits go while a test captures them; see testing.ts. */
import type { Keys } from "./values.js";

export const capture: { submit?: (keys: Keys) => number } = {};
