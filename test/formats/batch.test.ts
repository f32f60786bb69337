import { HttpClient, HttpClientResponse } from "@effect/platform"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { cpSync, writeFileSync } from "node:fs"
import { Batch, Ledger, ModelResponse, RequestGuard } from "../../src/index.js"
import { CLAUDE, errorIn, replyIn, resultsOf } from "../layers/providers/batch/kit.js"
import { heddle } from "../programs/cli/harness.js"
import { scratchFile } from "../support/files.js"
import { jsonOf, pathOf, textOf } from "./samples.js"

const job = jsonOf("v2/batch-job.json")

/** It can say only that the batch has ended, and give its results. */
const providerOf = ({ batches }: Batch.Job, results: string) =>
  Layer.succeed(
    HttpClient.HttpClient,
    HttpClient.make((request, { pathname }) => {
      const response = pathname.endsWith("/results")
        ? new Response(textOf(results))
        : Response.json({ id: batches[0]!.id, processing_status: "ended" })
      return Effect.succeed(HttpClientResponse.fromWeb(request, response))
    })
  )

it.scoped("a batch job gives its results, and the machine's notes say which were counted before", () =>
  Effect.gen(function* () {
    const stateDirectory = yield* scratchFile("state")
    cpSync(pathOf("v2/batch-state"), stateDirectory, { recursive: true })
    const layer = Layer.provide(
      Batch.layer(CLAUDE, { apiKey: "dummy", stateDirectory }),
      providerOf(job, "v2/batch-results.jsonl")
    )
    const results = yield* Effect.provide(resultsOf(job), layer)

    expect(ModelResponse.toolCalls(replyIn(results.get("weather/1")))).toMatchObject([
      { name: "look up", arguments: { city: "Oslo" } }
    ])
    expect(ModelResponse.text(replyIn(results.get("plain 2")))).toBe("Yes.")
    expect(errorIn(results.get("empty"))).toMatchObject({ _tag: "MappingError" })
    expect(yield* Ledger.entries).toMatchObject([
      { at: "2026-12-31T10:00:00.000Z", sessionId: "desk-1", accounts: ["budget:nightly"] }
    ])
  }).pipe(Effect.provide([Ledger.layerMemory(), RequestGuard.allow]))
)

it.scopedLive("the same command resumes the job that heddle batch left, unless that is newer", () =>
  Effect.gen(function* () {
    const [file, left] = [yield* scratchFile(), jsonOf("v2/stores/items.jsonl.job")]
    cpSync(pathOf("v2/stores/items.jsonl"), file)
    const http = Layer.merge(providerOf(left, "v2/stores/items-results.jsonl"), RequestGuard.allow)
    const resume = (saved: object) => {
      writeFileSync(`${file}.job`, JSON.stringify(saved))
      const env = { ANTHROPIC_API_KEY: "dummy" }
      return heddle(`batch ${file} -m ${CLAUDE} --max-tokens 50 --key night`, { http, env })
    }
    expect((yield* resume({ ...left, version: 99 })).stderr).toMatch(/version 99.*Upgrade heddle/)
    const { code, stdout, stderr } = yield* resume(left)
    expect([code, stderr]).toEqual([0, expect.stringMatching(/^Resuming the job/)])
    expect(stdout.match(/"id":"\w","text":"[^"]*"/g)!.sort()).toEqual([
      '"id":"2","text":"Re: Two"',
      '"id":"a","text":"Re: One"'
    ])
  })
)
