import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { isModelError } from "../../schema/internal/extension.js"
import { type ModelError, ScriptExhausted } from "../../schema/ModelError.js"
import * as ModelResponse from "../../schema/ModelResponse.js"
import { finalResult, type StreamEvent } from "../../schema/StreamEvent.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import { finalResponseOf, identityOf, makeDouble, type Options, type Requests } from "./double.js"

export { type Options, Requests, requests } from "./double.js"

/** A reply, its text alone, or the error to fail with. */
export type Reply = ModelResponse.ModelResponse | string | ModelError

/** What the model answers, call by call. */
export interface Script extends Options {
  readonly responses?: ReadonlyArray<Reply> | undefined
  /** One batch for each stream call, played exactly as written. */
  readonly streamEvents?: ReadonlyArray<ReadonlyArray<StreamEvent>> | undefined
}

/**
 * A model that follows a script, or says `ok` once without one. A stream call takes the next batch and a plain call
 * the next response; each falls back on the other list. After that, calls fail with `ScriptExhausted`.
 */
export const layer = (script: Script = {}): Layer.Layer<ModelAdapter | Requests> =>
  Layer.suspend(() => {
    const responses = [...(script.responses ?? (script.streamEvents === undefined ? ["ok"] : []))]
    const batches = [...(script.streamEvents ?? [])]
    let calls = 0

    const nextResponse = (): Effect.Effect<ModelResponse.ModelResponse, ModelError> => {
      const reply = responses.shift() ?? new ScriptExhausted({ call: calls })
      if (isModelError(reply)) return Effect.fail(reply)
      return Effect.succeed(
        typeof reply === "string" ? ModelResponse.fromText(reply, identityOf("test", script)) : reply
      )
    }
    const nextBatch = (): Stream.Stream<StreamEvent> | undefined => {
      const batch = batches.shift()
      return batch && Stream.fromIterable(batch)
    }

    return Layer.effectContext(
      makeDouble("test", script, {
        request: () => {
          calls++
          const batch = responses.length === 0 ? nextBatch() : undefined
          return batch === undefined ? nextResponse() : finalResponseOf(batch)
        },
        stream: () => {
          calls++
          return nextBatch() ?? Stream.fromEffect(Effect.map(nextResponse(), finalResult))
        }
      })
    )
  })

/** Answers once with `text`. */
export const withText = (text: string, options?: Options): Layer.Layer<ModelAdapter | Requests> =>
  layer({ ...options, responses: [text] })

/** Answers once with `value` as JSON text. */
export const withJson = (value: unknown, options?: Options): Layer.Layer<ModelAdapter | Requests> =>
  withText(JSON.stringify(value), options)

/** Answers each call with the next reply. */
export const withResponses = (
  responses: ReadonlyArray<Reply>,
  options?: Options
): Layer.Layer<ModelAdapter | Requests> => layer({ ...options, responses })

/** Answers each call with the next batch of events. */
export const withStreamEvents = (
  streamEvents: ReadonlyArray<ReadonlyArray<StreamEvent>>,
  options?: Options
): Layer.Layer<ModelAdapter | Requests> => layer({ ...options, streamEvents })
