// llmprobe checks a server's three APIs. What passes against a server has to pass against the gateway in front of it.
import { afterAll, beforeAll, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { execFile } from "node:child_process"
import { readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { dirname } from "node:path"
import { promisify } from "node:util"
import { UndiciHttpClient } from "../../../src/index.js"
import { serve } from "../../../src/layers/testing/simulator/server.js"
import { makeSimulator } from "../../../src/layers/testing/simulator/simulate.js"
import { serveOver, type Wire } from "../../programs/gateway/kit.js"
import { scratchFile } from "../../support/files.js"
import { KEY } from "../../support/provider.js"
import { type LlamaServer, startLlama } from "../support/llama.js"

const PROGRAM = createRequire(import.meta.url).resolve("llmprobe/bin/dist/llmprobe.mjs")

const SURFACES = {
  "openai-chat": ["models", "chat"],
  "openai-responses": ["responses"],
  anthropic: ["messages", "count-tokens"]
} as const
const ALL = Object.values(SURFACES).flat()

const probe = (url: string, model: string, ...more: Array<string>) =>
  Effect.flatMap(scratchFile(), (file) =>
    Effect.promise(async (): Promise<ReadonlyArray<Wire>> => {
      const flags = [url, "--model", model, "--api-key", KEY, "--no-bench", "--no-save", "--save", file]
      // It exits with 1 if any check fails.
      await promisify(execFile)(process.execPath, [PROGRAM, ...flags, ...more], { env: { HOME: dirname(file) } }).catch(
        () => {}
      )
      return JSON.parse(readFileSync(file, "utf8")).conformance.results
    })
  )

const expectNoLoss = (
  direct: ReadonlyArray<Wire>,
  through: ReadonlyArray<Wire>,
  surfaces: ReadonlyArray<string>,
  known: ReadonlyArray<string> = []
) => {
  const passed = direct.filter(({ outcome, surface }) => outcome === "pass" && surfaces.includes(surface))
  const lost = passed
    .map(({ id }) => through.find((it) => it.id === id) ?? { id })
    .filter((it) => it.outcome !== "pass")
  expect(passed.length).toBeGreaterThan(10 * Math.floor(surfaces.length / 2))
  expect(
    lost.map(({ id }) => id),
    JSON.stringify(lost)
  ).toEqual(known)
}

let llama: LlamaServer | undefined
let direct: ReadonlyArray<Wire>
beforeAll(async () => {
  llama = await startLlama("--api-key", KEY, "--seed", "1")
  direct = await Effect.runPromise(Effect.scoped(probe(llama.baseUrl, llama.model)))
})
afterAll(() => llama?.stop())

it.scopedLive.each([
  { protocol: "openai-chat", surfaces: ALL },
  { protocol: "anthropic", surfaces: SURFACES.anthropic },
  { protocol: "openai-responses", surfaces: SURFACES["openai-responses"] }
] as const)("llama.cpp over $protocol loses no check of $surfaces", ({ protocol, surfaces }) =>
  Effect.gen(function* () {
    const providers = { "llama.cpp": { protocol, baseUrl: llama!.baseUrl, apiKey: KEY } }
    const offerings = [{ model: "acme/tiny", provider: "llama.cpp", providerModel: llama!.model }]
    const { url } = yield* serveOver({ listen: 0, providers, offerings }, UndiciHttpClient.layer)
    expectNoLoss(direct, yield* probe(url, "acme/tiny"), surfaces)
  })
)

it.scopedLive.each([
  { vendor: "anthropic", model: "claude-haiku-4-5", known: [] },
  // These ask for one token, and OpenAI's Responses API takes no limit below 16.
  { vendor: "openai", model: "gpt-5.6-terra", known: ["chat-finish-length", "messages-finish-length"] }
])("the simulator's $model loses no check but $known", ({ vendor, model, known }) =>
  Effect.gen(function* () {
    const origin = yield* serve(yield* makeSimulator(), 0)
    const providers = { [vendor]: { baseUrl: `${origin}/v1`, apiKey: KEY } }
    const { url } = yield* serveOver({ listen: 0, providers }, UndiciHttpClient.layer)
    // By default it sends an effort only to a server whose Chat takes one, and so would not ask both the same.
    const [direct, through] = yield* Effect.forEach([origin, url], (it) => probe(it, model, "--reasoning", "default"))
    expectNoLoss(direct!, through!, ALL, known)
  })
)
