import { assert } from "@effect/vitest"
import { Effect, Either } from "effect"
import { stringify } from "yaml"
import { ModelError } from "../../src/index.js"
import { badConfig, decodeConfig } from "../../src/programs/gateway/config/config.js"
import { loadSnapshot } from "../../src/programs/gateway/config/snapshot.js"
import { resolveVariables } from "../../src/programs/gateway/config/variables.js"
import { parseYaml } from "../../src/programs/shared/yaml.js"
import { as, keyFor, row, sayOk, serve } from "../programs/gateway/kit.js"
import { withEnv } from "../support/clouds.js"
import { KEY, scriptedClient } from "../support/provider.js"
import type { Dice } from "./dice.js"
import { fuzz } from "./fuzz.js"
import { damageText, mutatedText, someOf } from "./mutate.js"

const rates = { input: 1, output: "2.50", cacheRead: 0.1 }
const budget = { usd: 5, tokens: 1000, per: "day", unpriced: "refuse" }
const ENV = { CHAT_KEY: KEY }

const served = {
  providers: {
    chat: {
      protocol: "openai-chat",
      baseUrl: "http://127.0.0.1:1/chat",
      apiKeyEnv: "CHAT_KEY",
      headers: { "x-a": "b" }
    },
    converse: { protocol: "bedrock", baseUrl: "http://127.0.0.1:1/converse", apiKey: KEY, region: "eu-west-1" }
  },
  offerings: [
    row("chat", { aliases: ["small"], prices: [{ maxInputTokens: 1000, ...rates }, rates], contextWindow: 8000 }),
    row("converse", {
      prices: rates,
      scheduledPrices: [{ from: "2020-01-01", hours: [1, 2], weekdays: [0], prices: rates }],
      thinkingEfforts: ["low"],
      promptCache: true
    })
  ]
}

const rest = {
  listen: "127.0.0.1:0",
  keys: [keyFor("ann", { scopes: ["*"], expires: "2999-01-31", models: ["acme/*"], requestsPerMinute: 9, budget })],
  requestsPerMinute: 60,
  responseCache: { ttl: "1 hour", maxMiB: 1, deterministicOnly: false, skipModels: ["other/*"] },
  database: "spend.db",
  store: "redis://127.0.0.1:1",
  storePrefix: "test",
  whenStoreIsDown: "allow",
  audit: { file: "audit.jsonl", prompts: true },
  cors: ["https://app.example.com"],
  maxBodyMiB: 1,
  maxBodyMemoryMiB: 64,
  timeouts: { upload: "10 minutes", reply: "20 minutes", attempt: [900, 0], idle: "1 hour", drain: "1 second" }
}

/** JSON is YAML too. The block form has anchors, for the rates that it repeats. */
const textFor = (dice: Dice) => {
  const config = { ...served, ...someOf(dice, rest) }
  return dice.oneIn(4) ? damageText(dice, stringify(config)) : mutatedText(dice, config, 1)
}

const read = (text: string) => Either.flatMap(Either.mapLeft(parseYaml(text), badConfig), decodeConfig)

fuzz(
  "any config file loads or gives a SetupError",
  { runs: 60, share: 1 / 2 },
  Effect.succeed((dice, show) => {
    const text = textFor(dice)
    show(text)
    const loaded = Effect.provide(
      read(text).pipe(Effect.flatMap(resolveVariables), Effect.flatMap(loadSnapshot), Effect.scoped),
      scriptedClient(sayOk).layer
    )
    return loaded.pipe(
      Effect.as(true),
      withEnv(ENV),
      Effect.catchTag("SetupError", () => Effect.succeed(false))
    )
  })
)

fuzz(
  "a gateway that starts with any config gives no 500",
  { runs: 20, share: 1 / 10 },
  Effect.succeed((dice, show) =>
    Effect.gen(function* () {
      const text = textFor(dice)
      show(text)
      // A mutated address or path must never be opened.
      const { store, audit, ...config } = yield* read(text)
      const gateway = yield* serve({ ...config, listen: "127.0.0.1:0", database: "memory" }, {}, ENV)
      const replies = yield* Effect.all([
        gateway.ask({}, as("ann")),
        gateway.get("/api/v1/models", as("ann")),
        gateway.get("/api/v1/models/acme/tiny/endpoints", as("ann"))
      ])
      for (const { status, text } of replies) assert.notStrictEqual(status, 500, text)
      return true
    }).pipe(
      Effect.scoped,
      Effect.catchIf(
        (error) => error instanceof ModelError.SetupError,
        () => Effect.succeed(false)
      )
    )
  )
)
