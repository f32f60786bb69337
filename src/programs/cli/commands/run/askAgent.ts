import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import { decodeInput } from "../../../../schema/internal/decodeInput.js"
import { longNumbersIn, parseExact } from "../../../../schema/internal/exactJson.js"
import { isObject, type Json } from "../../../../schema/internal/json.js"
import { SetupError } from "../../../../schema/ModelError.js"
import { makeSignalReader } from "../../../../schema/request/signals.js"
import * as Agent from "../../../agent/Agent.js"
import { OutputSchema } from "../../../agent/OutputSchema.js"
import * as AgentSpec from "../../../spec/AgentSpec.js"
import { readTextFile } from "../../../textFile.js"
import type { Failure } from "../../failure.js"
import { type Host, printJson, withStreamedOutput } from "../../host.js"
import { modelLayer } from "./model.js"
import { connect, type ModelChoice, modelId } from "./provider.js"

interface Task {
  readonly prompt: string
  readonly choice: ModelChoice
  readonly specFile: string | undefined
  readonly schemaFile: string | undefined
  readonly json: boolean
}

const decodeOutput = decodeInput(OutputSchema)

const KEYWORD = /^(schema|type|properties|items|enum|const|required|\$ref|(any|one|all)Of)$/

/** Rounding a numeric bound is harmless, but a rounded enum or const value would become the model's answer. */
const CHOICES = new Set(["enum", "const"])

/** Sample data is a valid schema too, and would allow any answer. */
const looksLikeSchema = (data: Json): boolean => {
  const keys = isObject(data) ? Object.keys(data) : []
  return keys.length === 0 || keys.some((key) => KEYWORD.test(key))
}

/** A bare JSON Schema, or one under `schema` beside its `name`, as OpenAI's tools save it. */
const loadSchema = (path: string): Effect.Effect<OutputSchema, SetupError> =>
  Effect.flatMap(readTextFile(path), (text) =>
    Either.try({
      try: () => JSON.parse(text) as Json,
      // The parser's message quotes the file, which may be the wrong one and hold keys.
      catch: (error) => ({ message: `This is not JSON${/ at position \d+/.exec(String(error))?.[0] ?? ""}.` })
    }).pipe(
      Either.filterOrLeft(looksLikeSchema, () => ({
        message: 'This is no JSON Schema: it has no keyword such as "type".'
      })),
      Either.filterOrLeft(
        () => longNumbersIn(parseExact(text, CHOICES) ?? null).length === 0,
        () => ({ message: "An enum or a const holds a number with too many digits to keep. Make it a string." })
      ),
      Either.flatMap((data) => decodeOutput(isObject(data) && "schema" in data ? data : { schema: data }, "output")),
      Either.mapLeft(({ message }) => new SetupError({ message: `${path}: ${message}` }))
    )
  )

/** Runs the agent of a spec file, or one that only has an output schema. */
export const askAgent = ({
  prompt,
  choice,
  specFile,
  schemaFile,
  json
}: Task): Effect.Effect<Agent.Result<unknown>, Failure, Host> =>
  Effect.gen(function* () {
    const spec =
      specFile === undefined ? undefined : yield* AgentSpec.load(specFile, { modelId: yield* modelId(choice) })
    const output = schemaFile === undefined ? undefined : yield* loadSchema(schemaFile)
    const agent: Agent.Agent<unknown> = { ...(spec?.agent ?? Agent.make()), output }
    // Structured output is printed once it is valid, since a retry would replace what had been shown.
    const showsText = !json && output === undefined
    const model = spec ? connect(choice, (options) => AgentSpec.layer(spec, options)) : modelLayer(choice)
    const reader = makeSignalReader()
    const result = yield* withStreamedOutput((printDelta) =>
      Agent.stream(agent, prompt).pipe(
        Stream.tap((event) =>
          Effect.forEach(showsText && event.type === "modelStream" ? reader.read([event.event]) : [], (signal) =>
            signal.type === "text" ? printDelta(signal.text) : Effect.void
          )
        ),
        Stream.filter((event) => event.type === "result"),
        Stream.runLast,
        Effect.flatMap(Effect.orDie),
        Effect.map(({ result }) => result)
      )
    ).pipe(Effect.provide(model))
    const { text, usage, cost } = result
    if (json) yield* printJson({ text, output: result.json, usage, cost })
    else if (output !== undefined) yield* printJson(result.json)
    return result
  })
