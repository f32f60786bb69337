import * as Effect from "effect/Effect"
import { exactArguments } from "../../../schema/request/toolText.js"
import { decodeExact } from "../output/longNumbers.js"
import { type CompiledSchema, formatProblemList } from "../output/shape.js"
import type { AnyToolCall } from "./history.js"

/** Fails with what the model is told. */
export const decodeArguments = (call: AnyToolCall, schema: CompiledSchema): Effect.Effect<unknown, string> =>
  call.type === "invalidToolCall"
    ? Effect.fail(`${call.error} Call ${call.name} again, with its whole arguments as JSON.`)
    : Effect.mapError(decodeExact(schema, exactArguments(call)), (problems) =>
        formatProblemList(`The arguments do not fit the schema. Correct these and call ${call.name} again:`, problems)
      )
