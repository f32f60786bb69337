import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import * as fs from "node:fs"
import { basename, dirname, join } from "node:path"
import { Spend } from "../../../../schema/spend/spend.js"
import { StoreUnavailable } from "../../../../services/spendStore.js"
import { fileProblem } from "../../fileProblem.js"
import { OWNER_ONLY, readRecords } from "../../jsonLines.js"
import type { Query } from "../../sql/database.js"
import { BATCH_SIZE } from "./changes.js"

/** Keeps the attempts that a database could not take, for whichever process next finds that it can. */
export interface SideFile {
  /** Whether it was written. */
  readonly append: (spend: Spend) => boolean
  /** Deletes what `save` has taken. */
  readonly drain: (save: (entries: ReadonlyArray<Spend>) => Query<unknown>) => Query<void>
}

const FORMAT = { format: "heddle.unsaved", version: 1 }

const Line = Schema.Struct({ spend: Spend })

const onDisk = <A>(path: string, verb: string, run: () => A): Query<A> =>
  Effect.try({ try: run, catch: (error) => new StoreUnavailable(fileProblem(path, verb, error)) })

export const sideFileAt = (path: string): SideFile => ({
  append: (spend) => {
    // The line before may have been cut short.
    const line = `\n${JSON.stringify({ ...FORMAT, spend })}`
    return Either.isRight(Either.try(() => fs.appendFileSync(path, line, { mode: OWNER_ONLY })))
  },
  drain: (save) => {
    const drainFile = (file: string): Query<void> =>
      readRecords(file, FORMAT, Line).pipe(
        Stream.map(({ record }) => record.spend),
        Stream.grouped(BATCH_SIZE),
        Stream.runForEach((entries) => save(Chunk.toReadonlyArray(entries))),
        // Another process may have been quicker.
        Effect.catchTag("SetupError", ({ message }) =>
          fs.existsSync(file) ? new StoreUnavailable({ message }) : Effect.void
        ),
        Effect.zipRight(onDisk(file, "deleted", () => fs.rmSync(file, { force: true })))
      )
    return Effect.gen(function* () {
      const [folder, prefix] = [dirname(path), `${basename(path)}-`]
      for (const name of yield* onDisk(folder, "read", () => fs.readdirSync(folder)))
        if (name.startsWith(prefix) && /^[\da-f-]{36}$/.test(name.slice(prefix.length)))
          yield* drainFile(join(folder, name))
      // Other processes may still append, and their lines must not be deleted unread.
      const taken = `${path}-${randomUUID()}`
      if (Either.isRight(Either.try(() => fs.renameSync(path, taken)))) yield* drainFile(taken)
    })
  }
})
