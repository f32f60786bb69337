import * as Effect from "effect/Effect"
import { serve } from "../../../layers/testing/simulator/server.js"
import { makeSimulator } from "../../../layers/testing/simulator/simulate.js"
import { type Command, makeCommand } from "../command.js"
import { RunFailed } from "../failure.js"
import { note, print } from "../host.js"

export const simulate: Command = makeCommand(
  {
    name: "simulate",
    summary: "Serve the provider simulator on loopback, for clients in any language.",
    options: {
      port: {
        type: "port",
        placeholder: "N",
        description: "The port on 127.0.0.1. Without it, or with 0, a free one is picked."
      }
    },
    examples: ["heddle simulate --port 8089"]
  },
  ({ port = 0 }) =>
    Effect.gen(function* () {
      const url = yield* Effect.mapError(
        serve(yield* makeSimulator(), port),
        ({ cause }) => new RunFailed({ message: `Could not listen (${String(cause)}). Choose another --port.` })
      )
      yield* print(`${url}\n`)
      yield* note(`Simulating Anthropic at ${url} and OpenAI at ${url}/v1. Any key will do.`)
      yield* note("Replies are made up and token counts are estimates. Ctrl-C stops it.")
      return yield* Effect.never
    }).pipe(Effect.scoped)
)
