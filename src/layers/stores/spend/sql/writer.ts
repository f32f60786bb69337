import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Iterable from "effect/Iterable"
import * as Runtime from "effect/Runtime"
import type * as Scope from "effect/Scope"
import type { Standing } from "../../../../schema/spend/limit.js"
import type { Meter } from "../../../../schema/spend/meter.js"
import type { Spend } from "../../../../schema/spend/spend.js"
import { StoreUnavailable } from "../../../../services/spendStore.js"
import { type Database, LOCK_WAIT_MILLIS, type Query } from "../../sql/database.js"
import { RENEW_MILLIS } from "../lease.js"
import { isRecordable } from "../recordable.js"
import { BATCH_SIZE, type Change, commit, type End, type Outcome, RENEW } from "./changes.js"
import type { SideFile } from "./sideFile.js"

/** About 100 MB. */
const MOST_UNSAVED = 100_000

/** Enough changes for a transaction. */
const GATHERED = 16

/** About as long as a read from a server would be under way. */
const FRESH_MILLIS = 5

const RETRY_MILLIS = 200

const CLOSE_MILLIS = 5_000

interface Job {
  readonly change: Change
  readonly resume?: (result: Query<ReadonlyArray<Standing>>) => void
}

export interface Writer {
  /** Ends once the change is committed. An `End` that cannot be is kept for later, and does not fail. */
  readonly write: (change: Change) => Query<ReadonlyArray<Standing>>
  readonly release: (id: string) => Query<unknown>
  /** As it was committed a moment ago, if it was. A busy account then needs no read of its own. */
  readonly freshMeter: (key: string) => Meter | undefined
  readonly isDown: () => boolean
}

const DONE = Effect.succeed([])

const isEnd = (change: Change): change is End => change._tag === "Settle" || change._tag === "Release"

/** Commits the changes of each turn of the event loop together, in their order, and sees the database through outages. */
export const makeWriter = (
  database: Database,
  sideFile?: SideFile
): Effect.Effect<Writer, StoreUnavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const runFork = Runtime.runFork(yield* Effect.runtime())
    const queue = new Set<Job>()
    /** The `spend` of each reservation that this process has or has asked for. */
    const held = new Map<string, Spend>()
    const unsaved: Array<{ readonly change: End; readonly isOnDisk: boolean }> = []
    let failure: StoreUnavailable | undefined
    let logged: string | undefined
    let latest: { readonly meters: Outcome["meters"]; readonly at: number } | undefined
    let isClosed = false
    let wake: (() => void) | undefined

    const logLost = ({ _tag, spend }: End): void => {
      if (_tag === "Settle")
        runFork(Effect.logError(`${database.name} could not record this attempt: ${JSON.stringify(spend)}`))
    }

    const keep = (change: End): void => {
      const isOnDisk = change._tag === "Settle" && sideFile?.append(change.spend) === true
      if (!isClosed && unsaved.length < MOST_UNSAVED) unsaved.push({ change, isOnDisk })
      else if (!isOnDisk) logLost(change)
    }

    const giveUp = (job: Job, error: StoreUnavailable): void => {
      const { change, resume } = job
      queue.delete(job)
      if (isEnd(change)) keep(change)
      else if (change._tag === "Reserve") held.delete(change.spend.id!)
      resume?.(isEnd(change) ? DONE : Effect.fail(error))
    }

    const submit = (job: Job): void => {
      const [{ change }, known] = [job, failure]
      if (change._tag === "Reserve") held.set(change.spend.id!, change.spend)
      else if (isEnd(change)) held.delete(change.spend.id!)
      if (change._tag === "Settle" && !isRecordable(change.spend)) {
        logLost(change)
        return job.resume?.(DONE)
      }
      if (known && (isClosed || isEnd(change))) return giveUp(job, known)
      queue.add(job)
      // It waits for the next try, in case the database is back, but not for a try that hangs.
      if (known) setTimeout(() => queue.has(job) && giveUp(job, known), 2 * RETRY_MILLIS).unref()
      wake?.()
    }

    const save = (changes: ReadonlyArray<Change>) => commit(database, changes, held, LOCK_WAIT_MILLIS)

    /** No reservation is made before this has ended, so none can take room that was spent meanwhile. */
    const catchUp = Effect.gen(function* () {
      if (sideFile) yield* sideFile.drain((entries) => save(entries.map((spend) => ({ _tag: "Settle", spend }))))
      while (unsaved.length > 0) {
        const changes = unsaved.slice(0, BATCH_SIZE).map(({ change }) => change)
        yield* save(changes)
        unsaved.splice(0, changes.length)
      }
    })

    const saveBatch = Effect.suspend(() => {
      const jobs = [...Iterable.take(queue, BATCH_SIZE)]
      for (const job of jobs) queue.delete(job)
      return Effect.matchCauseEffect(save(jobs.map(({ change }) => change)), {
        onSuccess: ({ decisions, meters }) => {
          latest = { meters, at: performance.now() }
          for (const { change, resume } of jobs) {
            const decision = decisions.get(change)
            if (change._tag === "Reserve" && !decision!.isGranted) held.delete(change.spend.id!)
            resume?.(decision ? Effect.succeed(decision.standings) : DONE)
          }
          // A full database still takes a transaction that adds nothing.
          if (logged === undefined || !jobs.some(({ change }) => change._tag === "Settle")) return Effect.void
          logged = undefined
          return Effect.logInfo(`${database.name} is recording spend again.`)
        },
        onFailure: (cause) => {
          // The commit may have gone through, with only its answer lost.
          for (const { change } of jobs) if (change._tag === "Reserve") keep({ _tag: "Release", spend: change.spend })
          return goDown(cause, jobs)
        }
      })
    }).pipe(Effect.uninterruptible)

    const goDown = (cause: Cause.Cause<StoreUnavailable>, jobs: ReadonlyArray<Job> = []): Effect.Effect<void> => {
      const error = Cause.squash(cause)
      failure =
        error instanceof StoreUnavailable
          ? error
          : new StoreUnavailable({ message: `${database.name} cannot be used: ${String(error)}.` })
      for (const job of [...jobs, ...queue]) giveUp(job, failure)
      if (logged === failure.message) return Effect.void
      logged = failure.message
      return Effect.logWarning(`${logged} Attempts are kept, and will be recorded when it can be written again.`)
    }

    const recover = commit(database, [], held, 0).pipe(
      Effect.andThen(() => void (failure = undefined)),
      Effect.zipRight(catchUp),
      Effect.catchAllCause(goDown)
    )

    const work = Effect.async<void>((resume) => {
      // A transaction costs as much as several changes, so it waits while each turn of the event loop brings more.
      const gather = (before: number): void => {
        if (queue.size === before || queue.size >= GATHERED) resume(Effect.void)
        else setImmediate(gather, queue.size)
      }
      wake = () => {
        wake = undefined
        setImmediate(gather, 0)
      }
      if (queue.size > 0) wake()
    }).pipe(Effect.zipRight(saveBatch))

    yield* Effect.zipRight(catchUp, save([RENEW]))
    const worker = yield* Effect.suspend(() => (failure ? Effect.delay(recover, RETRY_MILLIS) : work)).pipe(
      Effect.forever,
      Effect.interruptible,
      Effect.forkDaemon
    )
    const renewal = setInterval(() => held.size > 0 && submit({ change: RENEW }), RENEW_MILLIS).unref()

    yield* Effect.addFinalizer(() =>
      Effect.gen(function* () {
        clearInterval(renewal)
        yield* Fiber.interrupt(worker)
        yield* Effect.gen(function* () {
          if (unsaved.length > 0) yield* recover
          while (!failure && queue.size > 0) yield* saveBatch
        }).pipe(Effect.interruptible, Effect.timeoutOption(CLOSE_MILLIS))
        isClosed = true
        failure = new StoreUnavailable({ message: `${database.name} has been closed.` })
        for (const { change, isOnDisk } of unsaved) if (!isOnDisk) logLost(change)
        for (const job of queue) giveUp(job, failure)
      })
    )

    const write = (change: Change): Query<ReadonlyArray<Standing>> =>
      Effect.async((resume) => {
        const job = { change, resume }
        submit(job)
        if (change._tag !== "Reserve") return
        // Nobody would end the reservation of a caller that has left.
        return Effect.sync(() => {
          if (queue.delete(job)) held.delete(change.spend.id!)
          else submit({ change: { _tag: "Release", spend: change.spend } })
        })
      })

    return {
      write,
      release: (id) => Effect.suspend(() => (held.has(id) ? write({ _tag: "Release", spend: held.get(id)! }) : DONE)),
      freshMeter: (key) =>
        latest && performance.now() - latest.at < FRESH_MILLIS ? latest.meters.get(key) : undefined,
      isDown: () => failure !== undefined
    }
  })
