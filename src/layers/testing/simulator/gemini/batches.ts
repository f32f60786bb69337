import * as Either from "effect/Either"
import { camelCased, itemsOf } from "../../../../schema/cache/gemini.js"
import { isObject, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, objectOf, textOf } from "../../../../schema/internal/wire.js"
import { type Ending, HOUR, type Line, pageOf, type Progress, type Queue, resultsFile } from "../batch.js"
import { refuse } from "../endpoint.js"
import type { Model } from "../model.js"
import {
  type Call,
  json,
  linesOf,
  lookUp,
  MIB,
  newId,
  readObject,
  type Result,
  type Route,
  timestamp
} from "../route.js"
import { gemini, isForGemini, rpcStatusOf } from "./common.js"
import { fileRoutes, type Files } from "./files.js"
import { generateContent } from "./generateContent.js"

const TYPES = "type.googleapis.com/google.ai.generativelanguage.v1main"
const PAGING = { limit: "pageSize", after: "pageToken", usual: 50, max: 1000 }

const ENDINGS: Record<Ending["reason"], { readonly state: string; readonly error?: JsonObject }> = {
  completed: { state: "BATCH_STATE_SUCCEEDED" },
  cancelled: { state: "BATCH_STATE_CANCELLED", error: { code: 1, message: "The batch was cancelled." } },
  expired: { state: "BATCH_STATE_EXPIRED", error: { code: 4, message: "The batch expired." } }
}

interface Item {
  readonly request: JsonObject
  /** What its result repeats: the `key` of a line, or the `metadata` of an inline request. */
  readonly label: JsonObject
}

interface Batch {
  readonly name: string
  readonly model: string
  readonly displayName: string
  readonly progress: Progress
  /** Absent where the requests were inline, and so are the results. */
  readonly responsesFile: string | undefined
  /** Results can come in any order only if each says which request it answers. */
  readonly isLabelled: boolean
}

const readLines = (file: Buffer): Result<ReadonlyArray<Item>> => {
  const items: Array<Item> = []
  for (const { number, bytes } of linesOf(file)) {
    const line = Either.getOrUndefined(readObject(bytes))
    if (line === undefined) return Either.left({ message: `Line ${number} of the input file is not a JSON object.` })
    const { key, request, ...bare } = line
    items.push({ request: isObject(request) ? request : bare, label: { key } })
  }
  return Either.right(items)
}

const readItems = ({ fileName, requests }: JsonObject, files: Files): Result<ReadonlyArray<Item>> => {
  if (isPresent(fileName) === isPresent(requests))
    return Either.left(refuse("batch.inputConfig", "must have either fileName or requests."))
  if (isPresent(fileName))
    return Either.flatMap(lookUp(files, "file", textOf(fileName)), ({ content }) => readLines(content))
  const inline = itemsOf(objectOf(requests).requests)
  return Either.right(inline.map(({ request, metadata }) => ({ request: objectOf(request), label: { metadata } })))
}

const outputOf = ({ responsesFile, isLabelled, progress: { ending, lines } }: Batch): JsonObject | undefined => {
  if (ending === undefined || ending.reason === "expired" || lines.length === 0) return undefined
  if (responsesFile !== undefined) return { responsesFile }
  const inlinedResponses = (isLabelled ? lines.toReversed() : lines).map(({ text }) => JSON.parse(text) as Json)
  return { inlinedResponses: { inlinedResponses } }
}

/** Google writes a count as a string, and leaves out a zero. */
const count = (value: number): string | undefined => (value === 0 ? undefined : `${value}`)

const describe = (batch: Batch, unended = "BATCH_STATE_RUNNING"): JsonObject => {
  const { name, model, displayName, progress } = batch
  const { createdAt, ending, size, lines, errors } = progress
  const { state, error } = ending ? ENDINGS[ending.reason] : { state: unended, error: undefined }
  const output = outputOf(batch)
  return {
    name,
    metadata: {
      "@type": `${TYPES}.GenerateContentBatch`,
      name,
      model,
      displayName,
      state,
      output,
      createTime: timestamp(createdAt),
      updateTime: timestamp(ending?.at ?? createdAt),
      endTime: ending && timestamp(ending.at),
      batchStats: {
        requestCount: count(size),
        successfulRequestCount: count(lines.length - errors),
        failedRequestCount: count(errors),
        pendingRequestCount: count(size - lines.length)
      }
    },
    done: ending && true,
    error,
    response: ending?.reason === "completed" ? { "@type": `${TYPES}.GenerateContentBatchOutput`, ...output } : undefined
  }
}

export const geminiBatchRoutes = (model: Model, queue: Queue): ReadonlyArray<Route> => {
  const batches = new Map<string, Batch>()
  const files: Files = new Map()

  const create = ({ url: batchUrl, params: [modelName = ""], headers, bytes, now }: Call): Result =>
    Either.gen(function* () {
      const given = camelCased((yield* readObject(bytes)).batch)
      const input = camelCased(given.inputConfig)
      const items = yield* readItems(input, files)
      if (items.length === 0) return yield* Either.left(refuse("batch.inputConfig", "has no requests."))
      const id = newId()
      const url = batchUrl.replace(":batchGenerateContent", ":generateContent")
      const responsesFile = isPresent(input.fileName) ? `files/batch-${id}` : undefined

      const run = (index: number, at: number): Line => {
        const { request, label } = items[index]!
        const result: Result<JsonObject> =
          (request.model ?? modelName) === modelName
            ? model.answerItem(generateContent, { url, headers, body: request }, at)
            : Either.left(refuse("model", `must be the model of the batch, ${modelName}.`))
        const fields = Either.isRight(result) ? { response: result.right } : { error: rpcStatusOf(result.left) }
        return { text: JSON.stringify({ ...fields, ...label }), isError: Either.isLeft(result) }
      }
      const isLabelled = items.every(({ label }) => isPresent(label.key ?? label.metadata))
      const onEnd = ({ lines }: Progress, { at, reason }: Ending): void => {
        if (responsesFile === undefined || reason === "expired") return
        const content = Buffer.from(resultsFile(isLabelled ? lines : lines.toReversed()))
        const name = responsesFile
        files.set(name, { name, mimeType: "application/jsonl", source: "GENERATED", createdAt: at, content })
      }
      const batch: Batch = {
        name: `batches/${id}`,
        model: modelName,
        displayName: textOf(given.displayName) ?? "",
        progress: queue.start(now, { size: items.length, window: 48 * HOUR, run, onEnd }),
        responsesFile,
        isLabelled
      }
      batches.set(batch.name, batch)
      return json(describe(batch, "BATCH_STATE_PENDING"))
    })

  const list = ({ location }: Call): Result =>
    Either.map(pageOf(batches, location.searchParams, PAGING), ({ entries, lastId, hasMore }) =>
      json({
        operations: entries.length === 0 ? undefined : entries.map((batch) => describe(batch)),
        nextPageToken: hasMore ? lastId : undefined
      })
    )

  const onBatch = (method: Route["method"], suffix: string, handle: (batch: Batch, now: number) => Json): Route => ({
    api: gemini,
    method,
    path: new RegExp(`/(batches/[^/:]+)${suffix}$`),
    matches: isForGemini,
    handle: ({ params, now }) => Either.map(lookUp(batches, "batch", params[0]), (batch) => json(handle(batch, now)))
  })

  return [
    ...fileRoutes(files),
    {
      api: gemini,
      method: "POST",
      path: /\/(models\/[^/:]+):batchGenerateContent$/,
      maxBytes: 20 * MIB,
      handle: create
    },
    { api: gemini, method: "GET", path: /\/batches$/, matches: isForGemini, handle: list },
    onBatch("GET", "", (batch) => describe(batch)),
    onBatch("POST", ":cancel", ({ progress }, now) => {
      progress.cancelledAt ??= now
      return {}
    }),
    onBatch("DELETE", "", ({ name }) => {
      batches.delete(name)
      return {}
    })
  ]
}
