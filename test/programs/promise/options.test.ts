import { mkdirSync, rmdirSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { type ClientOptions, Message } from "../../../src/programs/promise/index.js"
import { KEY } from "../../support/provider.js"
import { CLAUDE, open, recordingFetch, rejection, scratch, simulated } from "./harness.js"

const handbook = "Customers can return unused goods within 14 days. ".repeat(400)
const EMBEDDER = "openai/text-embedding-3-small"

describe("the cache", () => {
  const readTokens = async (options: Partial<ClientOptions>) => {
    const client = simulated(undefined, options)
    const ask = (question: string) => client.request({ instructions: handbook, messages: [Message.user(question)] })
    await ask("First?")
    await ask("Second?")
    return (await ask("Third?")).usage.cacheReadTokens
  }

  it("is managed by default", async () => expect(await readTokens({})).toBeGreaterThan(4000))
  it("is left alone with auto: false", async () => expect(await readTokens({ cache: { auto: false } })).toBe(0))
})

describe("a fallback", () => {
  const first = {
    model: CLAUDE,
    apiKey: KEY,
    baseUrl: "http://127.0.0.1:1",
    headers: { "x-team": "a" },
    settings: { maxTokens: 77, extraHeaders: { "x-team-key": "b" } },
    maxRetries: 0
  }
  const second = async (fallback: ClientOptions["fallback"]) => {
    const { fetch, sent } = recordingFetch((call) => (call === 1 ? 529 : 200))
    const reply = await open({ ...first, fetch, fallback }).request("Hi")
    expect(reply.metadata).toMatchObject({ fallback: { selectedAttempt: 2 } })
    return sent[1]!
  }

  it("of the same vendor shares the key and the URL", async () =>
    expect(await second(["anthropic/claude-haiku-4-5"])).toMatchObject({
      url: "http://127.0.0.1:1/v1/messages",
      headers: { "x-api-key": KEY, "x-team": "a" },
      body: { model: "claude-haiku-4-5", max_tokens: 77 }
    }))

  it.each(["anthropic/claude-haiku-4-5", "openai/gpt-5.6-terra"])(
    "at another URL, %s, gets the settings, and no key or header",
    async (model) => {
      const { headers, body } = await second({ model, baseUrl: "http://127.0.0.1:2" })
      expect(JSON.stringify(headers)).not.toMatch(new RegExp(`${KEY}|x-team`))
      expect(body.max_tokens ?? body.max_output_tokens).toBe(77)
    }
  )

  it("with credentials of its own gets no key of another kind", async () => {
    const { fetch, sent } = recordingFetch(() => 529)
    const model = "bedrock/anthropic.claude-sonnet-5-6"
    const fallback = { model, credentials: { accessKeyId: "SECOND", secretAccessKey: KEY } }
    await rejection(open({ model, region: "us-east-1", apiKey: KEY, maxRetries: 0, fetch, fallback }).request("Hi"))
    expect(sent.map(({ headers }) => headers.authorization)).toEqual([
      `Bearer ${KEY}`,
      expect.stringContaining("SECOND")
    ])
  })

  it("of another vendor needs its own key", async () => {
    const { fetch } = recordingFetch()
    const error = await rejection(open({ ...first, fetch, fallback: "openai/gpt-5.6-terra" }).request("Hi"))
    expect(error).toMatchObject({ _tag: "SetupError", message: expect.stringContaining("OPENAI_API_KEY") })
  })
})

describe("a vendor's variable", () => {
  const model = "openai/gpt-5.6-terra"
  const withKeys = (options: ClientOptions, statusOf?: (call: number) => number) => {
    for (const name of ["OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
      vi.stubEnv(name, KEY)
    onTestFinished(() => void vi.unstubAllEnvs())
    const { fetch, sent } = recordingFetch(statusOf)
    const carried = () => sent.map(({ headers }) => JSON.stringify(headers).includes(KEY))
    return { client: open({ fetch, maxRetries: 0, ...options }), carried }
  }

  it.each<ClientOptions>([
    { model },
    { model, baseUrl: "https://eu.api.openai.com/v1" },
    { model: "azure/deployment", baseUrl: "https://resource.example/openai/v1" }
  ])("is sent to its own host: %o", async (options) => {
    const { client, carried } = withKeys(options)
    await client.request("Hi")
    expect(carried()).toEqual([true])
  })

  it("is sent to no other host, by the model, its fallbacks or its embeddings", async () => {
    const baseUrl = "http://127.0.0.1:1/v1"
    const signed = { model: "bedrock/anthropic.claude-sonnet-5-6", region: "us-east-1", baseUrl }
    const fallback = ["openai/other", signed, { model, baseUrl: "http://127.0.0.1:2/v1" }]
    const { client, carried } = withKeys({ model, baseUrl, fallback, embeddingModel: EMBEDDER }, (call) =>
      call < 4 ? 503 : 200
    )
    await client.request("Hi")
    await client.embed(["Hi"])
    expect(carried()).toEqual([false, false, false, false, false])
  })

  it("is not gcloud's token on another host", async () => {
    vi.stubEnv("CLOUDSDK_AUTH_ACCESS_TOKEN", KEY)
    const baseUrl = "https://llm.example/v1/projects/p/locations/global"
    const { client, carried } = withKeys({ model: "vertex/claude-sonnet-4-6", baseUrl })
    expect((await rejection(client.request("Hi"))).message).toContain("CLOUDSDK_AUTH_ACCESS_TOKEN is not sent there")
    expect(carried()).toEqual([])
  })

  it("does not stand in for a remote server's key", async () => {
    const { client, carried } = withKeys({ model, baseUrl: "https://llm.example/v1" })
    expect((await rejection(client.request("Hi"))).message).toMatch(
      /OPENAI_API_KEY is not sent there. Pass that server's apiKey.$/
    )
    expect(carried()).toEqual([])
  })
})

describe("a budget", () => {
  const spent = { _tag: "BudgetExceeded", reason: "tokens" }

  it("holds requests, runs and embeddings together", async () => {
    const client = simulated(undefined, { budget: { tokens: 3 }, embeddingModel: EMBEDDER })
    await client.embed(["More than three tokens of text, surely."])
    const refused = [client.request("Hi"), client.run({}, "Hi"), client.embed(["Hi"])]
    expect(await Promise.all(refused.map(rejection))).toMatchObject([spent, spent, spent])
  })

  it("is kept for each account", async () => {
    const client = simulated(undefined, { budget: { tokens: 3, account: ({ metadata }) => metadata?.user as string } })
    const ask = (user: string) => client.run({}, "Hi", { metadata: { user } })
    await ask("a")
    await ask("b")
    expect(await rejection(ask("a"))).toMatchObject(spent)
    expect(await client.spend({ by: ["account"] })).toMatchObject([{ account: "budget:a" }, { account: "budget:b" }])
  })

  it("outlasts its client in a database, with or without an account", async () => {
    const options = { budget: { tokens: 3 }, database: join(scratch(), "spend.db") }
    const { cost } = await simulated(undefined, options).request("Hi")
    const next = simulated(undefined, options)
    expect(await rejection(next.request("Hi"))).toMatchObject(spent)
    expect(await next.spend()).toMatchObject([{ requests: 1, cost: cost!.total }])
  })
})

it("a database that could not be opened is tried again", async () => {
  const database = join(scratch(), "spend.db")
  mkdirSync(database)
  const client = simulated(["Hello"], { database })
  expect(await rejection(client.request("Hi"))).toMatchObject({ _tag: "SetupError" })
  rmdirSync(database)
  expect((await client.request("Hi")).text).toBe("Hello")
})

describe("embeddings", () => {
  it("come from the client's model if that is all it has", async () => {
    const saved: Array<number> = []
    const { vectors, cost } = await simulated(undefined, { model: EMBEDDER }).embed(["a", "b"], {
      dimensions: 8,
      onVectors: async ({ length }) => saved.push(length)
    })
    expect([vectors.map(({ length }) => length), saved, Number(cost?.total) > 0]).toEqual([[8, 8], [2], true])
  })

  it("share the chat model's key, and not its extra fields", async () => {
    const { fetch, sent } = recordingFetch()
    const chat = { model: "openai/gpt-5.6-terra", apiKey: KEY, extraBody: { store: false } }
    await open({ ...chat, fetch, embeddingModel: EMBEDDER }).embed(["a"])
    expect(sent).toMatchObject([{ headers: { authorization: `Bearer ${KEY}` } }])
    expect(sent[0]!.body).not.toHaveProperty("store")
  })
})

it("a token from a function is asked for before each attempt", async () => {
  const { fetch, sent } = recordingFetch(() => 400)
  let count = 0
  const accessToken = async () => `token-${++count}`
  const client = open({ model: "vertex/claude-sonnet-5-6", project: "loom-1", accessToken, fetch })
  for (const prompt of ["a", "b"]) await rejection(client.request(prompt))
  expect(sent.map(({ headers }) => headers.authorization)).toEqual(["Bearer token-1", "Bearer token-2"])
})

it.each([
  [{ model: undefined }, /^options\.model /],
  [{ model: "claude" }, /is not a model id/],
  [{ budgett: { usd: 1 } }, /^options\.budgett /],
  [{ budget: {} }, /^options\.budget must be a limit/],
  [{ budget: null }, /^options\.budget must be an object/],
  [{ cache: true }, /^options\.cache must be an object/],
  [{ simulator: true }, /^options\.simulator must be an object/],
  [{ budget: 5 }, /^options\.budget /],
  [{ budget: { usd: -1 } }, /^options\.budget\.usd /],
  [{ fallback: [7] }, /^options\.fallback/],
  [{ cache: { keepwarm: true } }, /^options\.cache\.keepwarm /],
  [{ cache: { auto: false, keepWarm: true } }, /^options\.cache must be /],
  [{ database: "mysql://user:password@127.0.0.1/x" }, /^options\.database must be a file, [^@]*$/],
  [{ database: "redis:// spaced" }, /^options\.database must be a URL/],
  [{ fetch: () => {} }, /not both/]
])("the options %j are refused by name", async (options, message) =>
  expect(await rejection(simulated(undefined, options as never).request("Hi"))).toMatchObject({
    _tag: "SetupError",
    message: expect.stringMatching(message)
  })
)
