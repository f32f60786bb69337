import { assert } from "@effect/vitest"
import { Effect, Layer, Logger, LogLevel, Schema, Stream } from "effect"
import { readFileSync, writeFileSync } from "node:fs"
import { AuditRecorder, Doctor, Message, ModelAdapter, type ModelRequest, Part, Replay } from "../../src/index.js"
import { addSpend, noSpend } from "../../src/schema/spend/spend.js"
import { Usage } from "../../src/schema/Usage.js"
import { FORMATS, TURNS } from "../programs/doctor/formats.js"
import { bedrock, gemini, png, weather, weatherIn } from "../support/clouds.js"
import { scratchFile } from "../support/files.js"
import { answers, type ProtocolKit, protocols, scriptedClient } from "../support/provider.js"
import type { Dice } from "./dice.js"
import { fuzz } from "./fuzz.js"
import { damageBytes, disorder, mutatedText, spell } from "./mutate.js"

const call = weatherIn("call_1", "Bern")

/** Long enough to be cached. The clock in it makes a miss for the doctor to explain. */
const requestAt = (time: string): ModelRequest.ModelRequest => ({
  instructions: `It is ${time}. ${"Answer in few words. ".repeat(400)}`,
  tools: [weather],
  messages: [
    Message.user("Weather?", png, Part.cachePoint()),
    Message.assistant("Looking.", call),
    Message.tool(Part.toolResult(call, "Dry."))
  ],
  settings: { cache: "auto", thinking: { effort: "low" } }
})

const converse = (protocol: ProtocolKit) =>
  Effect.all([
    ModelAdapter.request(requestAt("09:30:00")),
    Stream.runDrain(ModelAdapter.stream(requestAt("09:30:00"))),
    ModelAdapter.request(requestAt("09:31:07"))
  ]).pipe(Effect.provide(protocol.layer({ maxRetries: 0 })))

/** With fixed times, so that a seed gives the same case on every run. */
const linesOf = (file: string) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line, at) => {
      const record = JSON.parse(line)
      return "at" in record ? { ...record, at: `2026-01-05T09:3${at}:00Z`, durationMillis: 5 } : record
    })

/** The samples are what heddle itself writes. */
const logsOf = (protocol: ProtocolKit) =>
  Effect.gen(function* () {
    const [payloads, digests, recording] = yield* Effect.all([scratchFile(), scratchFile(), scratchFile()])
    const http = scriptedClient(answers(protocol)).layer
    const run = (layer: Layer.Layer<never, unknown>) => Effect.provide(converse(protocol), [layer, http])
    yield* run(AuditRecorder.layerFile(payloads, { policy: "redactedPayloads" }))
    yield* run(AuditRecorder.layerFile(digests, { digests: true }))
    yield* Effect.provide(converse(protocol), Layer.provide(Replay.record(recording), http))
    const audits = [linesOf(payloads), linesOf(digests)]
    const plain = linesOf(payloads).map(({ url, at, body }) => ({ url, at, body, usage: protocol.body().usage }))
    return { protocol, audits, plain, recording: linesOf(recording) }
  })

type Logs = Effect.Effect.Success<ReturnType<typeof logsOf>>

const spoil = (dice: Dice, lines: ReadonlyArray<unknown>) => {
  const chosen = dice.below(lines.length)
  const texts = lines.map((line, at) => (at === chosen || dice.oneIn(5) ? mutatedText(dice, line) : spell(line)))
  const bytes = Buffer.from((dice.oneIn(4) ? disorder(dice, texts) : texts).join(dice.pick(["\n", "\r\n", "\n\n"])))
  return dice.oneIn(8) ? damageBytes(dice, bytes) : bytes
}

const fuzzLog = (
  name: string,
  samples: (logs: Logs) => ReadonlyArray<ReadonlyArray<unknown>>,
  use: (file: string, logs: Logs) => Effect.Effect<unknown, { readonly _tag: string }>
) =>
  fuzz(
    name,
    { runs: 8, share: 1 / 8 },
    Effect.zipWith(scratchFile(), Effect.forEach(protocols, logsOf), (file, all) => (dice, show) => {
      const logs = dice.pick(all)
      const bytes = spoil(dice, dice.pick(samples(logs)))
      show(bytes.toString().replace(/(Answer in few words. )+/g, "…"))
      writeFileSync(file, bytes)
      return Effect.catchIf(
        Effect.as(use(file, logs), true),
        ({ _tag }) => _tag === "SetupError",
        () => Effect.succeed(false)
      )
    })
  )

const diagnose = (file: string) =>
  Effect.map(Doctor.diagnoseFile(file), (report) => {
    JSON.stringify(report, (key, value) => {
      if (typeof value === "number") assert.isFinite(value, key)
      return value
    })
    Doctor.toText(report)
    Doctor.toHtml(report)
  }).pipe(Logger.withMinimumLogLevel(LogLevel.Error))

fuzzLog("the doctor gives a report or a SetupError for any log", ({ audits, plain }) => [...audits, plain], diagnose)

for (const [name, write] of Object.entries(FORMATS)) {
  fuzzLog(`the doctor gives a report or a SetupError for any log of ${name}`, () => [write(TURNS)], diagnose)
}

const cloudLines = [
  {
    url: "/v1beta/models/gemini-3.5-flash:generateContent",
    body: {
      tools: [{ functionDeclarations: [weather] }],
      systemInstruction: { parts: [{ text: "Be brief." }] },
      contents: [
        {
          role: "model",
          parts: [
            { functionCall: { name: "weather", args: {} } },
            { functionResponse: { name: "weather", response: {} } }
          ]
        }
      ]
    },
    usage: gemini.body().usageMetadata
  },
  {
    url: `/model/${bedrock.model}/converse`,
    body: {
      toolConfig: { tools: [{ toolSpec: weather }, { cachePoint: { ttl: "1h" } }] },
      messages: [
        bedrock.call("weather", {}).output.message,
        { role: "user", content: [{ toolResult: { content: [{ json: {} }] } }] }
      ]
    },
    usage: { ...bedrock.body().usage, cacheReadInputTokens: 5 }
  }
]

fuzzLog(
  "the doctor gives a report or a SetupError for any log of Gemini and Bedrock",
  () => [[...cloudLines, ...cloudLines]],
  diagnose
)

fuzzLog(
  "any audit log gives a SetupError, or records that a ledger can add up",
  ({ audits }) => audits,
  (file) =>
    AuditRecorder.read(file).pipe(
      Stream.runFold(noSpend, (totals, { usage = noSpend.usage, ...record }) =>
        addSpend(totals, { ...record, outcome: "success", usage })
      ),
      Effect.map(({ usage }) => Schema.validateSync(Usage)(usage))
    )
)

fuzzLog(
  "any recording gives replies or a typed error",
  ({ recording }) => [recording],
  (file, { protocol }) => Effect.provide(Effect.ignore(converse(protocol)), Replay.layer(file))
)
