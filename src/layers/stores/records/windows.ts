import * as Effect from "effect/Effect"
import type { GatewayRecords } from "../../../services/internal/gatewayRecords.js"
import { StoreUnavailable } from "../../../services/spendStore.js"
import { inRealTime } from "../realTime.js"
import { type Database, toKey } from "../spend/sql/database.js"

/** One statement, so that it needs no lock but that of its own row. */
const COUNT = `INSERT INTO heddle_windows VALUES (?, ?, 1) ON CONFLICT (name) DO UPDATE SET
    count = CASE WHEN heddle_windows.ends_at > ? THEN heddle_windows.count + 1 ELSE 1 END,
    ends_at = CASE WHEN heddle_windows.ends_at > ? THEN heddle_windows.ends_at ELSE excluded.ends_at END
  RETURNING count, ends_at`

/** A request waits for its count, so a database that is slow is given up on, and left alone for a while. */
const WAIT_MILLIS = 1000
const REST_MILLIS = 3000

export const countInWindow = (database: Database, now: () => number): GatewayRecords["count"] => {
  const tooSlow = () => new StoreUnavailable({ message: `${database.name} did not count a request in time.` })
  let restsUntil = 0
  return (name, millis) =>
    Effect.suspend(() => {
      if (performance.now() < restsUntil) return tooSlow()
      const time = now()
      return database
        .writeAlone<[number, number]>(COUNT, [toKey(name), time + millis, time, time], 2 * WAIT_MILLIS)
        .pipe(
          Effect.timeoutFail({
            duration: WAIT_MILLIS,
            onTimeout: () => ((restsUntil = performance.now() + REST_MILLIS), tooSlow())
          }),
          Effect.map(([row]) => ({ count: row![0], leftMillis: Number(row![1]) - time })),
          Effect.interruptible,
          inRealTime
        )
    })
}
