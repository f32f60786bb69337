import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import * as Stream from "effect/Stream"
import { createHash } from "node:crypto"
import { stat } from "node:fs/promises"
import { fileProblem, NOT_UTF8 } from "../../../../layers/stores/fileProblem.js"
import { type Line, readLines } from "../../../../layers/stores/jsonLines.js"
import { decodeInput } from "../../../../schema/internal/decodeInput.js"
import { isList, isObject } from "../../../../schema/internal/json.js"
import type { SetupError } from "../../../../schema/ModelError.js"
import type { Input } from "../../../../schema/ModelRequest.js"
import { toRequest } from "../../../../schema/request/input.js"
import { checkRequest } from "../../../../schema/request/validate.js"
import type { Item } from "../../../../services/batch.js"
import { UsageError } from "../../failure.js"

const FORM = 'Each line is { "id": …, "prompt": "…" } or { "id": …, "request": { "messages": […] } }.'

const checkLine = decodeInput(
  Schema.Struct({
    id: optional(Schema.Union(Schema.String, Schema.Int.annotations({ description: "text or a short whole number" }))),
    prompt: optional(Schema.String),
    request: optional(Schema.Unknown)
  })
)

const toItem = ({ line, value, isNotUtf8 }: Line): Either.Either<Item, string> =>
  Either.gen(function* () {
    if (isNotUtf8) return yield* Either.left(`It ${NOT_UTF8}`)
    if (value === undefined) return yield* Either.left(`It is not valid JSON, or not one whole item. ${FORM}`)
    if (isList(value))
      return yield* Either.left("It is a list. Put each item on a line of its own, as jq -c '.[]' does.")
    if (!isObject(value)) return yield* Either.left(`It is not a JSON object. ${FORM}`)
    const fields = yield* Either.mapLeft(checkLine(value, "item"), ({ message }) => `${message} ${FORM}`)
    const { id = line, prompt, request = prompt } = fields
    if ((prompt === undefined) === (fields.request === undefined)) return yield* Either.left(FORM)
    if (typeof request === "string" && request.trim() === "") return yield* Either.left("Its prompt is empty.")
    const given = toRequest(request as Input)
    return { id: String(id), request: yield* Either.mapLeft(checkRequest(given), ({ message }) => message) }
  })

/** The input is read twice, and again to resume, which a pipe would not allow. */
export const checkIsFile = (path: string): Effect.Effect<void, UsageError> =>
  Effect.tryPromise({ try: () => stat(path), catch: (error) => new UsageError(fileProblem(path, "read", error)) }).pipe(
    Effect.filterOrFail(
      (it) => it.isFile(),
      () => new UsageError({ message: `${path} is not an ordinary file. Save the items to one first.` })
    )
  )

/** The items of a JSON Lines file. A mistake is named by its line. */
export const readItems = (path: string): Stream.Stream<Item, UsageError | SetupError> =>
  Stream.suspend(() => {
    const lines = new Map<string, number>()
    return Stream.mapEffect(readLines(path), (line) =>
      Either.flatMap(toItem(line), (item) => {
        const first = lines.get(item.id)
        lines.set(item.id, line.line)
        return first === undefined ? Either.right(item) : Either.left(`It has the same id as line ${first}.`)
      }).pipe(Either.mapLeft((problem) => new UsageError({ message: `${path}, line ${line.line}: ${problem}` })))
    )
  })

/** The same for the same items and `options`, however the file was saved. */
export const digestOf = (path: string, options: unknown): Effect.Effect<string, UsageError | SetupError> =>
  Effect.suspend(() =>
    Stream.runFold(readItems(path), createHash("sha256").update(JSON.stringify(options)), (hash, item) =>
      hash.update(JSON.stringify(item))
    )
  ).pipe(Effect.map((hash) => hash.digest("hex")))
