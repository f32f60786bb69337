// Rate windows in the database. A write for each request would be a quarter of its cost, so a process that gets many
// takes several places in the window at once. The limit is never passed, as each place is given out once.
import * as Effect from "effect/Effect"
import type { GatewayRecords, Window } from "../../../services/internal/gatewayRecords.js"
import { StoreUnavailable } from "../../../services/spendStore.js"
import { inRealTime } from "../realTime.js"
import { type Database, type Query, toKey } from "../sql/database.js"

/** One statement, so that it needs no lock but that of its own row. */
const TAKE = `INSERT INTO heddle_windows VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE SET
    count = excluded.count + CASE WHEN heddle_windows.ends_at > ? THEN heddle_windows.count ELSE 0 END,
    ends_at = CASE WHEN heddle_windows.ends_at > ? THEN heddle_windows.ends_at ELSE excluded.ends_at END
  RETURNING count, ends_at`

/** A request waits for its count, so a database that is slow is given up on, and left alone for a while. */
const WAIT_MILLIS = 1000
const REST_MILLIS = 3000

/** It takes twice as many places as before if those were used this quickly, and otherwise one. */
const BUSY_MILLIS = 100

/** Of the places that are left. Those that a process does not use are lost to the others. */
const MOST_SHARE = 0.01

/** The places that this process last took in a window. */
class Places {
  count = 0
  last = 0
  size = 0
  endsAt = -Infinity
  takenAt = -Infinity
  readonly inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1)

  /** A window that is full stays so, and needs no more writes. */
  next(limit: number, now: number): Window | undefined {
    if (now >= this.endsAt || (this.count === this.last && this.last < limit)) return undefined
    return { count: this.count < this.last ? ++this.count : this.last + 1, leftMillis: this.endsAt - now }
  }

  wanted(limit: number): number {
    const isBusy = performance.now() - this.takenAt < BUSY_MILLIS
    return Math.max(1, Math.min(isBusy ? 2 * this.size : 1, Math.floor(MOST_SHARE * (limit - this.last))))
  }
}

export const countInWindow = (database: Database, now: () => number): GatewayRecords["count"] => {
  const tooSlow = () => new StoreUnavailable({ message: `${database.name} did not count a request in time.` })
  const byName = new Map<string, Places>()
  let restsUntil = 0

  const take = (places: Places, name: string, millis: number, limit: number): Query<Window> => {
    const [time, size] = [now(), places.wanted(limit)]
    const values = [toKey(name), time + millis, size, time, time]
    return Effect.map(database.writeAlone<[number, number]>(TAKE, values, 2 * WAIT_MILLIS), ([row]) => {
      const [last, endsAt] = [row![0], Number(row![1])]
      Object.assign(places, { count: last - size + 1, last, size, endsAt, takenAt: performance.now() })
      return { count: places.count, leftMillis: endsAt - time }
    })
  }

  return (name, millis, limit) => {
    const places = byName.get(name) ?? byName.set(name, new Places()).get(name)!
    const nextOr = (otherwise: () => Query<Window>): Query<Window> =>
      Effect.suspend(() => {
        const window = places.next(limit, now())
        return window ? Effect.succeed(window) : performance.now() < restsUntil ? tooSlow() : otherwise()
      })
    return nextOr(() =>
      places.inTurn(nextOr(() => take(places, name, millis, limit))).pipe(
        Effect.timeoutFail({
          duration: WAIT_MILLIS,
          onTimeout: () => ((restsUntil = performance.now() + REST_MILLIS), tooSlow())
        }),
        Effect.interruptible,
        inRealTime
      )
    )
  }
}
