// Changes to keys, for the admin API and the command line alike.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { sha256 } from "../../../schema/internal/digest.js"
import type { StoreUnavailable } from "../../../services/spendStore.js"
import { hasExpired, type Key, makeSecret } from "../config/access.js"
import { type Roster, teamProblem } from "../config/roster.js"
import { GatewayError, noDatabase } from "../error.js"
import type { KeyChange, Keyring, LiveKey } from "./keyring.js"

/** Who makes a change, and where. */
export interface Editor {
  readonly keyring: Keyring
  readonly roster: Roster
  readonly by: string
}

const MAX_KEYS = 10_000

const IN_CONFIG = "This key is in the config, so change it there."

type Decision = Either.Either<Pick<KeyChange, "action" | "key">, GatewayError>

type Changing<A> = Effect.Effect<A, GatewayError | StoreUnavailable>

const refuse = (status: GatewayError["status"], message: string): Either.Either<never, GatewayError> =>
  Either.left(new GatewayError({ status, message }))

/** `decide` is asked again if another process was quicker, so no two changes rest on the same state. */
const commit = ({ keyring, by }: Editor, decide: (now: number) => Decision): Changing<LiveKey> =>
  Effect.gen(function* () {
    if (keyring.journal?.append === undefined) return yield* noDatabase()
    while (true) {
      yield* keyring.refresh
      const now = yield* Clock.currentTimeMillis
      const [count, decision] = [keyring.changes.length, decide(now)]
      const change: KeyChange = { version: 1, at: new Date(now).toISOString(), by, ...(yield* decision) }
      const text = JSON.stringify(change)
      if (!(yield* keyring.journal.append(count, text))) continue
      keyring.take(count, change, text)
      return { key: change.key, added: change }
    }
  })

export const findKey = ({ keyring, roster }: Editor, hash: string): Either.Either<LiveKey, GatewayError> => {
  const found = keyring.find(roster, hash.toLowerCase())
  return found ? Either.right(found) : refuse(404, "There is no such key, or it has been revoked.")
}

const checkTeam = ({ roster }: Editor, { team }: Pick<Key, "team">): Either.Either<void, GatewayError> => {
  const problem = teamProblem(roster, team)
  return problem === undefined ? Either.void : refuse(400, `The key's team ${problem}`)
}

/** One that no key has had, so that the new key starts with no spend. */
const idFor = (name: string, hash: string, isTaken: (id: string) => boolean): string => {
  const plain = name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w.@-]+/g, "-")
    .slice(0, 55)
    .replace(/^[@-]+|-+$/g, "")
  return plain !== "" && !isTaken(plain) ? plain : `${plain || "key"}-${hash.slice(0, 8)}`
}

export type NewKey = Omit<Key, "id" | "sha256" | "label"> & { readonly id?: string | undefined }

/** The id of a revoked key may be given again. The new key then carries on its spend and its budget's use. */
export const addKey = (editor: Editor, given: NewKey): Changing<LiveKey & { readonly secret: string }> =>
  Effect.suspend(() => {
    const { keyring, roster } = editor
    const secret = makeSecret()
    const own = { sha256: sha256(secret), label: `${secret.slice(0, 6)}...${secret.slice(-3)}` }
    const decide = (now: number): Decision => {
      const live = new Set(keyring.list(roster).map(({ key }) => key.id))
      const id =
        given.id ?? idFor(given.name ?? "", own.sha256, (id) => live.has(id) || keyring.latest(id) !== undefined)
      const key = { ...given, id, ...own }
      if (live.has(id))
        return refuse(409, `There is a key with the id ${id}. Choose another, or revoke that one first.`)
      if (live.size >= MAX_KEYS) return refuse(409, `A gateway has at most ${MAX_KEYS} keys. Revoke some first.`)
      if (hasExpired(key, now)) return refuse(400, "The key would have expired already. Give a later time.")
      return Either.map(checkTeam(editor, key), () => ({ action: "add", key }))
    }
    return Effect.map(commit(editor, decide), (added) => ({ ...added, secret }))
  })

export const updateKey = (
  editor: Editor,
  hash: string,
  change: (key: Key) => Either.Either<Key, GatewayError>
): Changing<LiveKey> =>
  commit(editor, () =>
    Either.gen(function* () {
      const { key: before, added } = yield* findKey(editor, hash)
      if (added === undefined) return yield* refuse(409, IN_CONFIG)
      const key = yield* change(before)
      if (key.team !== before.team) yield* checkTeam(editor, key)
      return { action: "update", key } as const
    })
  ).pipe(Effect.flatMap(() => findKey(editor, hash)))

/** A key of the config can be revoked too. Its line may stay there, and lets nobody in. */
export const revokeKey = (editor: Editor, hash: string): Changing<void> =>
  commit(editor, () => Either.map(findKey(editor, hash), ({ key }) => ({ action: "revoke", key })))

/** Gives a stored key a new secret, with all its settings. The old one is revoked first, since it may have leaked. */
export const rotateKey = (editor: Editor, hash: string): ReturnType<typeof addKey> =>
  Effect.gen(function* () {
    const { key, added } = yield* findKey(editor, hash)
    if (added === undefined) return yield* refuse(409, IN_CONFIG)
    if (hasExpired(key, yield* Clock.currentTimeMillis))
      return yield* refuse(400, "This key has expired. Add a new one.")
    yield* checkTeam(editor, key)
    yield* revokeKey(editor, hash)
    return yield* addKey(editor, key)
  })

/** The settings that a change gave, with null for those that it took away. */
export const changedSettings = ({ action, key, before }: Keyring["changes"][number]): Record<string, unknown> => {
  if (action === "revoke") return {}
  const names = Object.keys({ ...before, ...key }) as Array<keyof Key>
  const isChanged = (name: keyof Key) => JSON.stringify(key[name]) !== JSON.stringify(before?.[name])
  return Object.fromEntries(
    names
      .filter((name) => !["id", "sha256", "label"].includes(name) && isChanged(name))
      .map((name) => [name, key[name] ?? null])
  )
}
