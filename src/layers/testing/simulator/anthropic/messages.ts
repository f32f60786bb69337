import { objectOf, objectsOf, textOf } from "../../../../schema/internal/wire.js"
import { type Endpoint, refuse } from "../endpoint.js"
import { checkMarks } from "./marks.js"
import { body, errorBody, stream } from "./reply.js"
import { checkLimits, checkSampling, checkThinking, checkTools } from "./settings.js"
import { checkSignatures } from "./signature.js"
import { checkStrictSchemas } from "./strictSchema.js"
import { checkTurns, mergeTurns } from "./turns.js"

export const messages: Endpoint = {
  requestIdHeader: "request-id",
  callIdPrefix: "toolu_",
  *check(received) {
    const turns = mergeTurns(received.body.messages)
    if (turns.length === 0) yield refuse("messages", "at least one message is required.")
    yield* checkLimits(received)
    yield* checkTurns(turns, received)
    yield* checkSignatures(turns, received)
    yield* checkMarks(received)
    yield* checkTools(received)
    yield* checkStrictSchemas(received.body)
    yield* checkThinking(received)
    yield* checkSampling(received)
  },
  demands: ({ tools, tool_choice, output_config, output_format, max_tokens }) => ({
    tools: objectsOf(tools).flatMap(({ name, input_schema }) =>
      input_schema === undefined ? [] : [{ name: textOf(name) ?? "", parameters: input_schema }]
    ),
    forced: textOf(objectOf(tool_choice).name) ?? objectOf(tool_choice).type === "any",
    schema: objectOf(objectOf(output_config).format ?? output_format).schema,
    maxTokens: Number(max_tokens)
  }),
  errorBody,
  body,
  stream
}
