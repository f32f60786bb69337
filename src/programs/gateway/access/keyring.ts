// The database holds the changes to its keys, and each replica works the keys out from them. So the record of who
// changed what cannot disagree with what holds.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { inRealTime } from "../../../layers/stores/realTime.js"
import { decodeInput } from "../../../schema/internal/decodeInput.js"
import { parseJson } from "../../../schema/internal/json.js"
import type { SetupError } from "../../../schema/ModelError.js"
import type { Journal } from "../../../services/internal/gatewayRecords.js"
import { StoreUnavailable } from "../../../services/spendStore.js"
import { Key } from "../config/access.js"
import { badConfig } from "../config/config.js"
import type { Roster } from "../config/roster.js"

const KeyChange = Schema.Struct({
  version: Schema.Literal(1),
  at: Schema.String,
  by: Schema.String,
  action: Schema.Literal("add", "update", "revoke"),
  /** As it is afterwards, or as it was when it was revoked. */
  key: Key
})
export type KeyChange = typeof KeyChange.Type

// Strict, as a field that was passed over could be a limit.
const decodeChange = decodeInput(KeyChange)

/** A key that is not revoked. One of the config has no changes. */
export interface LiveKey {
  readonly key: Key
  readonly added?: KeyChange
  readonly updated?: KeyChange
}

export const REFRESH_MILLIS = 500

/** No request is let in on what was read longer ago, which keeps a change from taking more than two seconds. */
const STALE_MILLIS = 1500

const READ_MILLIS = 3000

const noAnswer = () => new StoreUnavailable({ message: "The database did not answer in time." })

/** It lacks `append` where the changes are only followed. */
export type KeyJournal = Pick<Journal, "after"> & Partial<Journal>

/** The keys of the database, and with a `Roster` those of the config too. */
export class Keyring {
  /** Each with the key as it was before. */
  readonly changes: Array<KeyChange & { readonly before: Key | undefined }> = []
  /** It stays true when they have all been revoked. */
  hasHadKeys = false
  readonly #stored = new Map<string, LiveKey>()
  readonly #revoked = new Set<string>()
  readonly #latestById = new Map<string, Key>()
  #lastText: string | undefined
  #readAt = -Infinity
  readonly #inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1)

  constructor(readonly journal?: KeyJournal) {}

  get isStale(): boolean {
    return this.journal !== undefined && performance.now() - this.#readAt > STALE_MILLIS
  }

  /** Takes in every change that was made before it was run. Those that run meanwhile share the next read. */
  readonly refresh: Effect.Effect<void, StoreUnavailable> = Effect.suspend(() => {
    const [{ journal }, askedAt] = [this, performance.now()]
    if (journal === undefined) return Effect.void
    return Effect.gen(this, function* () {
      if (this.#readAt > askedAt) return
      const [began, known, lastText] = [performance.now(), this.changes.length, this.#lastText]
      const texts = yield* journal.after(Math.max(0, known - 1))
      if (known === 0) yield* this.#takeAll(0, texts)
      else if (texts[0] === lastText) yield* this.#takeAll(known, texts.slice(1))
      else yield* Effect.flatMap(journal.after(0), (all) => this.#startAgain(all))
      this.#readAt = began
    }).pipe(
      this.#inTurn,
      Effect.timeoutFail({ duration: READ_MILLIS, onTimeout: noAnswer }),
      Effect.interruptible,
      inRealTime
    )
  })

  /** Changes nothing if one of `texts` is damaged. */
  #takeAll(count: number, texts: ReadonlyArray<string>, startsAgain = false): Either.Either<void, StoreUnavailable> {
    return Either.map(Either.all(texts.map((text) => this.#decode(text))), (changes) => {
      if (startsAgain) {
        this.changes.length = 0
        for (const known of [this.#stored, this.#revoked, this.#latestById]) known.clear()
      }
      changes.forEach((change, at) => this.take(count + at, change, texts[at]!))
    })
  }

  /** The database has been restored from a backup, or has lost its latest changes in a failover. */
  #startAgain(texts: ReadonlyArray<string>): Effect.Effect<void, StoreUnavailable> {
    const warning =
      "The database has lost changes to its keys. Check with `heddle keys list` that none is back that was revoked."
    return Effect.zipRight(this.#takeAll(0, texts, true), Effect.logWarning(warning))
  }

  #decode(text: string): Either.Either<KeyChange, StoreUnavailable> {
    return Either.mapLeft(
      decodeChange(parseJson(text), "change"),
      ({ message }) =>
        new StoreUnavailable({
          message: `A change to the database's keys is damaged, or from a newer heddle: ${message}`
        })
    )
  }

  /** Takes in the change that follows the first `count`, unless it has already. */
  take(count: number, change: KeyChange, text: string): void {
    if (this.changes.length !== count) return
    this.hasHadKeys = true
    this.#lastText = text
    const { action, key } = change
    const before = this.#stored.get(key.sha256)
    this.changes.push({ ...change, before: before?.key })
    this.#latestById.set(key.id, key)
    if (action !== "revoke")
      this.#stored.set(key.sha256, before ? { ...before, key, updated: change } : { key, added: change })
    else {
      this.#revoked.add(key.sha256)
      this.#stored.delete(key.sha256)
    }
  }

  find({ keys }: Roster, hash: string): LiveKey | undefined {
    if (this.#revoked.has(hash)) return undefined
    const key = keys.get(hash)
    return key ? { key } : this.#stored.get(hash)
  }

  isRevoked(hash: string): boolean {
    return this.#revoked.has(hash)
  }

  /** In the order of their ids. */
  list(roster: Roster): ReadonlyArray<LiveKey> {
    return [...new Set([...roster.keys.keys(), ...this.#stored.keys()])]
      .flatMap((hash) => this.find(roster, hash) ?? [])
      .sort(({ key: a }, { key: b }) => Number(a.id > b.id) - Number(a.id < b.id))
  }

  /** The key that last had this id in the database, revoked or not. */
  latest(id: string): Key | undefined {
    return this.#latestById.get(id)
  }
}

export const openKeyring = (journal: KeyJournal | undefined): Effect.Effect<Keyring, SetupError> => {
  const keyring = new Keyring(journal)
  return Effect.mapBoth(keyring.refresh, { onFailure: ({ message }) => badConfig(message), onSuccess: () => keyring })
}
