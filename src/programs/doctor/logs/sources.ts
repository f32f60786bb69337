import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import * as fs from "node:fs"
import { open, readdir, stat } from "node:fs/promises"
import { join } from "node:path"
import { Readable } from "node:stream"
import { fileProblem } from "../../../layers/stores/fileProblem.js"
import { SetupError } from "../../../schema/ModelError.js"

/** A file or a pipe to read. */
export interface Source {
  readonly name: string
  /** Of a regular file, which can be read more than once. */
  readonly stats?: fs.BigIntStats
  /** It was found in a folder, so it need not be a log. */
  readonly isFound: boolean
  /** One character for each byte. */
  readonly bytes: Stream.Stream<string, SetupError>
}

const unreadable = (name: string) => (error: unknown) => new SetupError(fileProblem(name, "read", error))

/** Through a web stream, which can be cancelled while it waits. Node's own iterator cannot. */
const piped = (name: string, input: () => Readable): Source => ({
  name,
  isFound: false,
  bytes: Stream.fromReadableStream(() => Readable.toWeb(input()) as ReadableStream<Uint8Array>, unreadable(name)).pipe(
    Stream.map((bytes) => Buffer.from(bytes).toString("latin1"))
  )
})

const CHUNK_BYTES = 64 * 1024

/** The file is closed between chunks, so that thousands can be read side by side. */
const readChunk = async (path: string, position: number): Promise<string> => {
  const file = await open(path)
  const { buffer, bytesRead } = await file
    .read(Buffer.allocUnsafe(CHUNK_BYTES), { position })
    .finally(() => file.close())
  return buffer.toString("latin1", 0, bytesRead)
}

const chunksOf = (path: string): Source["bytes"] =>
  Stream.unfoldEffect(0, (position) =>
    Effect.map(Effect.tryPromise({ try: () => readChunk(path, position), catch: unreadable(path) }), (chunk) =>
      chunk === "" ? Option.none() : Option.some([chunk, position + chunk.length])
    )
  )

export const identityOf = ({ dev, ino }: fs.BigIntStats): string => `${dev} ${ino}`

/** The files that `paths` name or hold, each once. `-` is `stdin`. */
export const findSources = (
  paths: ReadonlyArray<string>,
  stdin: () => Readable
): Effect.Effect<ReadonlyArray<Source>, SetupError> =>
  Effect.suspend(() => {
    const seen = new Set<string>()
    const visit = (path: string, isFound: boolean): Effect.Effect<ReadonlyArray<Source>, SetupError> =>
      Effect.gen(function* () {
        const stats = yield* Effect.tryPromise({ try: () => stat(path, { bigint: true }), catch: unreadable(path) })
        if (!stats.isFile() && !stats.isDirectory())
          return isFound ? [] : [piped(path, () => fs.createReadStream(path))]
        if (seen.has(identityOf(stats))) return []
        seen.add(identityOf(stats))
        if (stats.isFile()) return [{ name: path, stats, isFound, bytes: chunksOf(path) }]
        const names = yield* Effect.tryPromise({ try: () => readdir(path), catch: unreadable(path) })
        const inside = yield* Effect.forEach(names.sort(), (name) =>
          Effect.catchAll(visit(join(path, name), true), ({ message }) => Effect.as(Effect.logWarning(message), []))
        )
        return inside.flat()
      })
    return Effect.forEach(new Set(paths), (path) =>
      path === "-" ? Effect.succeed([piped("Standard input", stdin)]) : visit(path, false)
    ).pipe(Effect.map((found) => found.flat()))
  })
