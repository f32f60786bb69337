import Anthropic from "@anthropic-ai/sdk"
import { describe, expect, it } from "@effect/vitest"
import { mkdtemp, readFile, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import OpenAI from "openai"
import type { Responder } from "../../../../src/layers/testing/simulator/script.js"
import { THOROUGH } from "../../../support/thorough.js"
import { type Clients, collect, withSdks } from "./sdkClients.js"

const IDS = ["a", "b", "c", "d"]
const replies: Responder = ({ text }) => (text === "b" ? { error: { status: 429 } } : text.toUpperCase())
const numbered = (length: number) => Array.from({ length }, (_, at) => `item-${at}`)

const toJsonl = (lines: ReadonlyArray<unknown>) => lines.map((line) => `${JSON.stringify(line)}\n`).join("")
const fromJsonl = (text: string) =>
  text
    .trimEnd()
    .split("\n")
    .map((line): unknown => JSON.parse(line))

describe("Anthropic's batches", () => {
  const item = (id: string, params: object = {}) => ({
    custom_id: id,
    params: { model: "claude-haiku-4-5", max_tokens: 50, messages: [{ role: "user" as const, content: id }], ...params }
  })
  const requests = IDS.map((id) => item(id))
  const outcomes = async ({ anthropic }: Clients, id: string) =>
    (await collect(anthropic.messages.batches.results(id))).map(
      ({ custom_id, result }) => `${custom_id} ${result.type}`
    )

  it(
    "give each item its own result, in another order",
    withSdks(
      { replies },
      async ({
        anthropic: {
          messages: { batches }
        }
      }) => {
        const { id, processing_status } = await batches.create({
          requests: [
            item("a"),
            item("b"),
            item("c", { messages: [] }),
            item("d", { stream: true }),
            item("e", { max_tokens: 0 })
          ]
        })
        expect(processing_status).toBe("in_progress")
        expect((await batches.retrieve(id)).request_counts).toMatchObject({ processing: 0, succeeded: 1, errored: 4 })
        const refused = (words: string) => ({ error: { error: { message: expect.stringContaining(words) } } })
        expect(await collect(batches.results(id))).toMatchObject([
          { custom_id: "e", result: refused("max_tokens") },
          { custom_id: "d", result: refused("stream") },
          { custom_id: "c", result: refused("at least one message") },
          {
            custom_id: "b",
            result: { type: "errored", error: { type: "error", error: { type: "rate_limit_error" } } }
          },
          { custom_id: "a", result: { message: { content: [{ text: "A" }], usage: { service_tier: "batch" } } } }
        ])
      }
    )
  )

  it(
    "share the script and the cache with plain calls",
    withSdks({ replies: ["first", "second"] }, async ({ anthropic: { messages } }) => {
      const system = [{ type: "text", text: "Thread the loom. ".repeat(1000), cache_control: { type: "ephemeral" } }]
      await messages.batches.create({ requests: [item("a", { system })] })
      const { content, usage } = await messages.create(item("b", { system }).params)
      expect(content).toMatchObject([{ text: "second" }])
      expect(usage.cache_read_input_tokens).toBeGreaterThan(4000)
    })
  )

  it(
    "keep what finished before a cancel",
    withSdks({ batchDuration: "4 hours" }, async (clients) => {
      const { batches } = clients.anthropic.messages
      const { id } = await batches.create({ requests })
      await clients.wait("2 hours")
      expect(await batches.retrieve(id)).toMatchObject({ results_url: null, request_counts: { processing: 4 } })
      await expect(batches.delete(id)).rejects.toThrow("until it ends")
      expect((await batches.cancel(id)).processing_status).toBe("canceling")
      await clients.wait("9 hours")
      expect(await outcomes(clients, id)).toEqual(["d canceled", "c canceled", "b succeeded", "a succeeded"])
      await expect(batches.cancel(id)).rejects.toThrow("has ended")
      await batches.delete(id)
      await expect(batches.retrieve(id)).rejects.toThrow(Anthropic.NotFoundError)
    })
  )

  it(
    "expire after a day, and lose their results after 29",
    withSdks({ batchDuration: "30 hours" }, async (clients) => {
      const { id } = await clients.anthropic.messages.batches.create({ requests })
      await clients.wait("28 days")
      expect(await outcomes(clients, id)).toEqual(["d expired", "c succeeded", "b succeeded", "a succeeded"])
      await clients.wait("1 day")
      await expect(outcomes(clients, id)).rejects.toThrow(Anthropic.NotFoundError)
    })
  )

  it(
    "are listed newest first, in both directions",
    withSdks(
      {},
      async ({
        anthropic: {
          messages: { batches }
        }
      }) => {
        const ids: Array<string> = []
        while (ids.length < 5) ids.unshift((await batches.create({ requests })).id)
        expect((await collect(batches.list({ limit: 2 }))).map(({ id }) => id)).toEqual(ids)
        expect((await batches.list({ limit: 2, before_id: ids[3]! })).data.map(({ id }) => id)).toEqual(ids.slice(1, 3))
      }
    )
  )

  it(
    "refuse bad ids and counts",
    withSdks(
      {},
      async ({
        anthropic: {
          messages: { batches }
        }
      }) => {
        const create = (ids: ReadonlyArray<string>) => batches.create({ requests: ids.map((id) => item(id)) })
        await expect(create(["a b"])).rejects.toThrow("custom_id: must match")
        await expect(create(["a", "a"])).rejects.toThrow("must be unique")
        await expect(create([])).rejects.toThrow("1 to 100000 requests")
        await expect(create(numbered(100_001))).rejects.toThrow("1 to 100000 requests")
      }
    )
  )

  const many = THOROUGH ? 100_000 : 5000
  it(
    `take ${many} items`,
    withSdks({}, async (clients) => {
      const ids = numbered(many)
      const { id } = await clients.anthropic.messages.batches.create({ requests: ids.map((id) => item(id)) })
      expect((await outcomes(clients, id)).reverse().join()).toBe(ids.map((id) => `${id} succeeded`).join())
    }),
    180_000
  )
})

describe("OpenAI's batches", () => {
  const model = "gpt-5.6-terra"
  const line = (id: string, fields: object = {}) => ({
    custom_id: id,
    method: "POST",
    url: "/v1/responses",
    body: { model, input: id },
    ...fields
  })
  const lines = IDS.map((id) => line(id))
  const submit = async (openAi: OpenAI, text: string, fields: Partial<OpenAI.BatchCreateParams> = {}) => {
    const file = await openAi.files.create({ purpose: "batch", file: new File([text], "input.jsonl") })
    return openAi.batches.create({
      input_file_id: file.id,
      endpoint: "/v1/responses",
      completion_window: "24h",
      ...fields
    })
  }
  const read = async (openAi: OpenAI, id: string | undefined) =>
    fromJsonl(await (await openAi.files.content(id!)).text())

  it(
    "write an output file and an error file",
    withSdks({ replies }, async ({ openAi }) => {
      const created = await submit(openAi, toJsonl([line("a"), line("b"), line("ü")]), { metadata: { job: "nightly" } })
      expect(created.status).toBe("validating")
      const batch = await openAi.batches.retrieve(created.id)
      expect(batch).toMatchObject({
        status: "completed",
        metadata: { job: "nightly" },
        request_counts: { total: 3, completed: 2, failed: 1 }
      })
      const answered = (text: string) => ({ status_code: 200, body: { output: [{ content: [{ text }] }] } })
      expect(await read(openAi, batch.output_file_id)).toMatchObject([
        { custom_id: "ü", response: answered("Ü"), error: null },
        { custom_id: "a", response: answered("A"), error: null }
      ])
      expect(await read(openAi, batch.error_file_id)).toMatchObject([
        { custom_id: "b", response: { status_code: 429, body: { error: { type: "rate_limit_error" } } } }
      ])
      await expect(openAi.batches.cancel(batch.id)).rejects.toThrow(OpenAI.ConflictError)
      expect(await collect(openAi.files.list({ purpose: "batch" }))).toMatchObject([{ id: batch.input_file_id }])
      expect((await openAi.files.delete(batch.input_file_id)).deleted).toBe(true)
      await expect(openAi.files.retrieve(batch.input_file_id)).rejects.toThrow(OpenAI.NotFoundError)
    })
  )

  it(
    "run Chat Completions, and are listed newest first",
    withSdks({ replies }, async ({ openAi }) => {
      const endpoint = "/v1/chat/completions"
      const text = toJsonl([line("a", { url: endpoint, body: { model, messages: [{ role: "user", content: "a" }] } })])
      const ids: Array<string> = []
      while (ids.length < 3) ids.unshift((await submit(openAi, text, { endpoint })).id)
      const listed = await collect(openAi.batches.list({ limit: 2 }))
      expect(listed).toMatchObject(ids.map((id) => ({ id, error_file_id: null })))
      expect(await read(openAi, listed[0]!.output_file_id)).toMatchObject([
        { response: { body: { choices: [{ message: { content: "A" } }] } } }
      ])
    })
  )

  it.each(["cancelled", "expired"])("keep what finished when %s", (status) =>
    withSdks({ batchDuration: "48 hours" }, async ({ openAi, wait }) => {
      const { id } = await submit(openAi, toJsonl(lines))
      await wait("12 hours")
      expect(await openAi.batches.retrieve(id)).toMatchObject({
        status: "in_progress",
        request_counts: { completed: 1 }
      })
      if (status === "cancelled") expect((await openAi.batches.cancel(id)).status).toBe("cancelling")
      await wait("3 days")
      const batch = await openAi.batches.retrieve(id)
      const finished = status === "cancelled" ? 1 : 2
      expect(batch.status).toBe(status)
      expect(await read(openAi, batch.output_file_id)).toHaveLength(finished)
      expect(await read(openAi, batch.error_file_id)).toMatchObject(
        IDS.slice(finished)
          .reverse()
          .map((custom_id) => ({ custom_id, response: null, error: { code: `batch_${status}` } }))
      )
    })()
  )

  it.each<[string, number, string]>([
    ["duplicate_custom_id", 2, toJsonl([line("a"), line("a")])],
    ["invalid_json_line", 3, `${toJsonl([line("a")])}\n{`],
    ["url_mismatch", 1, toJsonl([line("a", { url: "/v1/chat/completions" })])],
    ["mismatched_model", 2, toJsonl([line("a"), line("b", { body: { model: "gpt-4o" } })])],
    ["too_many_tasks", 50_001, toJsonl(numbered(50_001).map((id) => line(id)))]
  ])("fail with %s at line %i", (code, line, text) =>
    withSdks({}, async ({ openAi }) => {
      const { id } = await submit(openAi, text)
      expect(await openAi.batches.retrieve(id)).toMatchObject({ status: "failed", errors: { data: [{ code, line }] } })
    })()
  )

  it(
    "refuse bad files and metadata",
    withSdks({}, async ({ openAi }) => {
      await expect(openAi.files.create({ purpose: "batch", file: new File(["{}"], "input.txt") })).rejects.toThrow(
        ".jsonl"
      )
      await expect(submit(openAi, toJsonl(lines), { input_file_id: "file-gone" })).rejects.toThrow("input_file_id")
      await expect(submit(openAi, toJsonl(lines), { metadata: { job: "x".repeat(513) } })).rejects.toThrow("512")
    })
  )
})

describe("Gemini's batches", () => {
  const model = "gemini-2.5-flash"
  const line = (key: string, text = key) => ({ key, request: { contents: [{ parts: [{ text }] }] } })
  const inline = IDS.map((key) => ({ contents: key, metadata: { key } }))
  const answered = (text: string) => ({ candidates: [{ content: { parts: [{ text }] } }] })
  const submit = async ({ gemini }: Clients, text: string) => {
    const file = await gemini.files.upload({ file: new Blob([text]), config: { mimeType: "application/jsonl" } })
    return gemini.batches.create({ model, src: file.name!, config: { displayName: "nightly" } })
  }
  const download = async ({ gemini }: Clients, file: string) => {
    const directory = await mkdtemp(join(tmpdir(), "heddle-"))
    try {
      await gemini.files.download({ file, downloadPath: join(directory, "results") })
      return fromJsonl(await readFile(join(directory, "results"), "utf8"))
    } finally {
      await rm(directory, { recursive: true })
    }
  }

  it(
    "read a file that came in chunks, and write one",
    withSdks({ replies }, async (clients) => {
      const { name, state } = await submit(
        clients,
        toJsonl([line("a"), line("b"), line("long", "€".repeat(3_000_000)), line("ü")])
      )
      expect(state).toBe("JOB_STATE_PENDING")
      const job = await clients.gemini.batches.get({ name: name! })
      expect(job).toMatchObject({ state: "JOB_STATE_SUCCEEDED", displayName: "nightly", model: `models/${model}` })
      expect(await download(clients, job.dest!.fileName!)).toMatchObject([
        { key: "ü", response: answered("Ü") },
        { key: "long", error: { code: 3, message: expect.stringContaining("(2250003) exceeds") } },
        { key: "b", error: { code: 8 } },
        { key: "a", response: answered("A") }
      ])
      await clients.gemini.files.delete({ name: job.dest!.fileName! })
      await expect(clients.gemini.files.get({ name: job.dest!.fileName! })).rejects.toThrow("NOT_FOUND")
    })
  )

  it(
    "keep inline results in order only where they have no metadata",
    withSdks({ replies }, async ({ gemini: { batches } }) => {
      await batches.create({ model, src: [{ contents: "a" }, { contents: "c" }] })
      await batches.create({ model, src: inline.slice(2) })
      expect(
        (await collect(batches.list({ config: { pageSize: 1 } }))).map(({ dest }) => dest!.inlinedResponses)
      ).toMatchObject([
        [{ metadata: { key: "d" }, response: answered("D") }, { metadata: { key: "c" } }],
        [{ response: answered("A") }, { response: answered("C") }]
      ])
    })
  )

  it(
    "keep what finished before a cancel, and nothing when they expire",
    withSdks({ batchDuration: "4 days" }, async (clients) => {
      const { batches } = clients.gemini
      const text = toJsonl(IDS.map((key) => line(key)))
      const [cancelled, expired] = [(await submit(clients, text)).name!, (await submit(clients, text)).name!]
      await clients.wait("1 day")
      await batches.cancel({ name: cancelled })
      expect((await batches.get({ name: expired })).state).toBe("JOB_STATE_RUNNING")
      await clients.wait("1 day")
      const [partial, empty] = [await batches.get({ name: cancelled }), await batches.get({ name: expired })]
      expect([partial.state, empty.state, empty.dest]).toEqual(["JOB_STATE_CANCELLED", "JOB_STATE_EXPIRED", undefined])
      expect(await download(clients, partial.dest!.fileName!)).toMatchObject([{ key: "a" }])
    })
  )

  it(
    "refuse a bad file, and inline requests past 20 MiB",
    withSdks({}, async (clients) => {
      await expect(submit(clients, "{")).rejects.toThrow("Line 1 of the input file")
      const src = [{ contents: "x".repeat(20 * 1024 * 1024) }]
      await expect(clients.gemini.batches.create({ model, src })).rejects.toThrow("exceeds 20 MiB")
    })
  )
})
