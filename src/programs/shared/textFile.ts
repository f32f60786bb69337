import * as Effect from "effect/Effect"
import { createReadStream } from "node:fs"
import { buffer } from "node:stream/consumers"
import { fileProblem, hasWideCharacters, NOT_UTF8 } from "../../layers/stores/fileProblem.js"
import { SetupError } from "../../schema/ModelError.js"

const MAX_MIB = 2
const MAX_BYTES = MAX_MIB * 2 ** 20

/** A file that a person wrote, without its byte-order mark. */
export const readTextFile = (path: string): Effect.Effect<string, SetupError> => {
  const fileError = (problem: string): SetupError => new SetupError({ message: `${path} ${problem}` })
  return Effect.tryPromise({
    try: (signal) => buffer(createReadStream(path, { end: MAX_BYTES, signal })),
    catch: (error) => new SetupError(fileProblem(path, "read", error))
  }).pipe(
    Effect.filterOrFail(
      (bytes) => bytes.length <= MAX_BYTES,
      () => fileError(`is larger than ${MAX_MIB} MiB. Check that it is the right file.`)
    ),
    Effect.tryMap({
      try: (bytes) => new TextDecoder("utf-8", { fatal: true }).decode(bytes),
      catch: () => fileError(NOT_UTF8)
    }),
    Effect.filterOrFail(
      (text) => !hasWideCharacters(text),
      () => fileError(NOT_UTF8)
    )
  )
}
