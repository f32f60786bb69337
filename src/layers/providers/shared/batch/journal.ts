// What this machine remembers of the batches that it has submitted and read. It holds digests, ids and bits.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import type * as Scope from "effect/Scope"
import { LRUCache } from "lru-cache"
import * as fs from "node:fs/promises"
import { join } from "node:path"
import { sha256 } from "../../../../schema/internal/digest.js"
import { DAY_MILLIS } from "../../../../schema/internal/time.js"
import { fileProblem } from "../../../stores/fileProblem.js"
import { lockFile } from "./lock.js"

const FORMAT = { format: "heddle.batch-state", version: 1 } as const

const Stored = Schema.Struct({
  format: Schema.Literal(FORMAT.format),
  version: Schema.Literal(FORMAT.version),
  /** Under a key: the batch that was created for it. */
  id: optional(Schema.String),
  /** Under a key: when a request to create it was sent, of which no answer is known. */
  sentAt: optional(Schema.Number),
  /** Under a key: running batches that the caller has said are not its own. */
  others: optional(Schema.Array(Schema.String)),
  /** Under a batch's id: its key. */
  key: optional(Schema.String),
  /** Under a batch's id: a bit for each item that the ledger has been told of, in base64. */
  counted: optional(Schema.String)
})

export type Note = Omit<typeof Stored.Type, "format" | "version">

export interface Journal {
  readonly get: (name: string) => Effect.Effect<Note>
  readonly set: (name: string, note: Note) => Effect.Effect<void>
  /** Keeps other processes from the name until the scope ends. */
  readonly lock: (name: string) => Effect.Effect<void, never, Scope.Scope>
}

/** Providers keep results for 29 days or more. */
export const KEPT_MILLIS = 29 * DAY_MILLIS

/** For all layers of this process. With the simulator, or a disk that cannot be written, there is nothing else. */
const inMemory = new LRUCache<string, Note>({ max: 10_000 })

const decode = Schema.decodeUnknownOption(Schema.parseJson(Stored))

const prune = async (directory: string): Promise<void> => {
  for (const name of await fs.readdir(directory)) {
    const path = join(directory, name)
    // Two days longer, so that nothing is forgotten while it can still be read.
    if (/^[\da-f]{64}\.json/.test(name) && (await fs.stat(path)).mtimeMs < Date.now() - KEPT_MILLIS - 2 * DAY_MILLIS)
      await fs.rm(path)
  }
}

/** `server` tells apart the ids of different providers. */
export const makeJournal = (server: string, directory: string | undefined): Effect.Effect<Journal> =>
  Effect.gen(function* () {
    const fileOf = (name: string): string => join(directory ?? "", `${sha256(`${server} ${name}`)}.json`)
    let isWritable = directory !== undefined
    if (directory !== undefined) yield* Effect.ignore(Effect.tryPromise(() => prune(directory)))

    const write = async (file: string, note: Note): Promise<void> => {
      const draft = `${file}.${process.pid}`
      await fs.mkdir(directory!, { recursive: true, mode: 0o700 })
      await fs.writeFile(draft, JSON.stringify({ ...FORMAT, ...note }))
      await fs.rename(draft, file)
    }
    const giveUp = (error: unknown): Effect.Effect<void> => {
      isWritable = false
      const { message } = fileProblem(directory!, "written", error)
      return Effect.logWarning(`${message} Other processes will not know of this one's batches. Set stateDirectory.`)
    }
    return {
      lock: (name) =>
        Effect.suspend(() => (isWritable ? Effect.catchAll(lockFile(`${fileOf(name)}.lock`), giveUp) : Effect.void)),
      get: (name) => {
        const remembered = (): Note => inMemory.get(fileOf(name)) ?? {}
        if (!isWritable) return Effect.sync(remembered)
        return Effect.tryPromise(() => fs.readFile(fileOf(name), "utf8")).pipe(
          Effect.flatMap(decode),
          Effect.option,
          Effect.map(Option.getOrElse(remembered))
        )
      },
      set: (name, note) =>
        Effect.suspend(() => {
          inMemory.set(fileOf(name), note)
          if (!isWritable) return Effect.void
          const writing = Effect.tryPromise({ try: () => write(fileOf(name), note), catch: (error) => error })
          return Effect.uninterruptible(Effect.catchAll(writing, giveUp))
        })
    }
  })
