import * as Effect from "effect/Effect"
import { exactArguments } from "../../../schema/request/toolText.js"
import { decodeExact } from "../output/longNumbers.js"
import { listProblems, type Shape } from "../output/shape.js"
import type { Call } from "./history.js"

/** Fails with what the model is told. */
export const decodeArguments = (call: Call, shape: Shape): Effect.Effect<unknown, string> =>
  call.type === "invalidToolCall"
    ? Effect.fail(`${call.error} Call ${call.name} again, with its whole arguments as JSON.`)
    : Effect.mapError(decodeExact(shape, exactArguments(call)), (problems) =>
        listProblems(`The arguments do not fit the schema. Correct these and call ${call.name} again:`, problems)
      )
