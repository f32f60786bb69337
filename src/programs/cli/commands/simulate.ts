import * as Cli from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import { serve } from "../../../layers/testing/simulator/server.js"
import { makeSimulator } from "../../../layers/testing/simulator/simulate.js"
import { type Command, makeCommand } from "../command.js"
import { RunFailed } from "../failure.js"
import { note, print } from "../output.js"
import { checkPort } from "../port.js"

const port = Options.integer("port").pipe(
  Options.withPseudoName("N"),
  Options.withDescription("The port on 127.0.0.1. Without it, or with 0, a free one is picked."),
  Options.withDefault(0)
)

export const simulate: Command = makeCommand(
  Cli.make("simulate", { port }, ({ port }) =>
    Effect.gen(function* () {
      yield* checkPort(port)
      const url = yield* Effect.mapError(
        serve(yield* makeSimulator(), port),
        ({ cause }) => new RunFailed({ message: `Could not listen (${String(cause)}). Choose another --port.` })
      )
      yield* print(`${url}\n`)
      yield* note(`Simulating Anthropic at ${url} and OpenAI at ${url}/v1. Any key will do.`)
      yield* note("Replies are made up and token counts are estimates. Ctrl-C stops it.")
      return yield* Effect.never
    }).pipe(Effect.scoped)
  ).pipe(Cli.withDescription("Serve the provider simulator on loopback, for clients in any language.")),
  ["heddle simulate --port 8089"]
)
