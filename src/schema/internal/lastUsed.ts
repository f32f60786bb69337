import { LRUCache } from "lru-cache"

/** Keeps the `count` entries that were used last. With the option `max`, it would take its memory at once. */
export const lastUsed = <V extends object | number | boolean>(count: number): LRUCache<string, V> =>
  new LRUCache({ maxSize: count, sizeCalculation: () => 1 })
