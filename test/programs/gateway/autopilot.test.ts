import { describe, expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { Doctor, type Gateway, Simulator } from "../../../src/index.js"
import { CLAUDE, GPT, isRenewal, long, marksIn, pass } from "../../layers/wrappers/autopilot/kit.js"
import { attribution } from "../../schema/cache/requests.js"
import { status } from "../../support/provider.js"
import { as, configOf, keyFor, marked, row, serve, serveOver, user, weather, type Wire } from "./kit.js"

const simulated = (config: () => Gateway.Config = () => ({})) =>
  Effect.gen(function* () {
    const bodies: Array<Wire> = []
    const replies: Simulator.Responder = ({ body }) => (bodies.push(body), "Fine.")
    const provider = { apiKey: "dummy", baseUrl: "http://127.0.0.1:1/v1" }
    const base = { listen: "127.0.0.1:0", database: "memory", providers: { anthropic: provider, openai: provider } }
    const gateway = yield* serveOver(
      Effect.sync(() => ({ ...base, ...config() })),
      Simulator.layer({ replies })
    )
    return { ...gateway, bodies, renewals: () => bodies.filter(isRenewal) }
  })

type Caller = Effect.Effect.Success<ReturnType<typeof simulated>>

const history = (turns: number) =>
  Array.from({ length: 2 * turns - 1 }, (_, at) => ({
    role: at % 2 ? "assistant" : "user",
    content: at ? `${at}` : long("task")
  }))
const { name, parameters } = weather.function

const CLIENTS = [
  {
    protocol: "Chat",
    call: ({ ask }: Caller, turns: number, fields = {}, headers = {}) =>
      ask({ model: CLAUDE, tools: [weather], messages: history(turns), ...fields }, headers),
    read: (usage: Wire) => usage.prompt_tokens_details.cached_tokens
  },
  {
    protocol: "Messages",
    call: ({ message }: Caller, turns: number, fields = {}, headers = {}) =>
      message(
        { model: CLAUDE, tools: [{ name, input_schema: parameters }], messages: history(turns), ...fields },
        headers
      ),
    read: (usage: Wire) => usage.cache_read_input_tokens
  },
  {
    protocol: "Responses",
    call: ({ respond }: Caller, turns: number, fields = {}, headers = {}) =>
      respond(
        { model: CLAUDE, tools: [{ type: "function", name, parameters }], input: history(turns), ...fields },
        headers
      ),
    read: (usage: Wire) => usage.input_tokens_details.cached_tokens
  }
]

describe.each(CLIENTS)("a $protocol client that marks nothing", ({ call, read }) => {
  it.scoped("reads Claude's cache from its second turn on", () =>
    Effect.gen(function* () {
      const gateway = yield* simulated()
      yield* call(gateway, 1, { stream: true })
      expect(read((yield* call(gateway, 2)).json.usage)).toBeGreaterThan(5000)
    })
  )

  it.scoped("gets no marks with cache.auto off, unless its key has it on", () =>
    Effect.gen(function* () {
      const keys = [keyFor("a"), keyFor("b", { cache: { auto: true } })]
      const gateway = yield* simulated(() => ({ cache: { auto: false }, keys }))
      yield* Effect.forEach(["a", "b"], (key) => call(gateway, 2, {}, as(key)))
      expect(gateway.bodies.map((body) => marksIn(body).length > 0)).toEqual([false, true])
    })
  )

  it.scoped("has its cache kept warm on its key's account", () =>
    Effect.gen(function* () {
      const keys = [keyFor("a", { cache: { keepWarm: true }, scopes: ["*"] }), keyFor("b")]
      const gateway = yield* simulated(() => ({ keys }))
      yield* Effect.all([call(gateway, 1, { stream: true }, as("a")), pass(8)])
      expect(read((yield* call(gateway, 2, {}, as("a"))).json.usage)).toBeGreaterThan(5000)
      const { stream, ...first } = gateway.bodies[0]
      expect([stream, gateway.renewals()]).toEqual([true, [{ ...first, max_tokens: 0 }]])
      expect(gateway.logs.filter(({ message }) => message === "renewal")).toMatchObject([
        { key: "a", cost: expect.any(String) }
      ])
      const { text } = yield* gateway.get("/metrics", as("a"))
      expect(Number(/kind="cache_read"\} (\d+)/.exec(text)![1])).toBeGreaterThan(10_000)
    })
  )
})

describe("a request that is passed through", () => {
  const onClaude = configOf([row("claude", { promptCache: true })])

  it.scoped("gains its marks and is otherwise as it was written", () =>
    Effect.gen(function* () {
      const { post, sent } = yield* serve(onClaude)
      const mark = ',"cache_control":{"type":"ephemeral"}'
      const schema = '{"properties":{"2":{},"1":{"const":12345678901234567890}}}'
      const reply = '{"role":"assistant","content":[{"type":"tool_use","id":"t","name":"f","input":{ }}]}'
      const body = (model: string, system: string, first: string, last: string) =>
        `{"model":"${model}", "max_tokens":9,"tools":[{"name":"f","input_schema":${schema}}],"system":${system},"messages":[{"role":"user","content":${first}},${reply},{"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":"\\u0041"${last}}]}]}`
      yield* post(body("acme/tiny", '"Be brief."', '"Hi"', ""), {}, "/v1/messages")
      const block = (text: string) => `[{"type":"text","text":"${text}"${mark}}]`
      expect(sent[0]!.raw).toBe(body("tiny", block("Be brief."), block("Hi"), mark))
    })
  )

  it.scoped.each([
    { what: "its own mark", fields: { system: [marked("Be brief.")], messages: history(2) } },
    { what: "a top-level mark", fields: { cache_control: { type: "ephemeral" }, messages: history(2) } },
    { what: "no tools and no history", fields: { messages: history(1) } }
  ])("is unchanged if it has $what", ({ fields }) =>
    Effect.gen(function* () {
      const { message, sent } = yield* serve(onClaude)
      yield* message(fields)
      expect(sent[0]!.body).toEqual({ model: "tiny", max_tokens: 100, ...fields })
    })
  )

  it.scoped("goes again as it was written if the provider refuses the marks, and soon gets none", () =>
    Effect.gen(function* () {
      const refusal = status(400, { error: { message: "cache_control: Extra inputs are not permitted" } })
      const { message, sent } = yield* serve(onClaude, {
        claude: ({ raw }) => (raw.includes("cache_control") ? refusal : undefined)
      })
      const replies = yield* Effect.replicateEffect(message({ messages: history(2) }), 4)
      expect([replies.map((reply) => reply.status), sent.length]).toEqual([[200, 200, 200, 200], 7])
    })
  )

  it.scoped.each([
    { client: "never comes back", fields: {}, followUp: undefined, mode: "explicit" },
    { client: "asks for retention", fields: { prompt_cache_retention: "24h" }, followUp: undefined, mode: undefined },
    { client: "goes on by an id", fields: {}, followUp: { conversation: "conv_1" }, mode: undefined }
  ])("from a client that $client gets the mode $mode on GPT-5.6, after many", ({ fields, followUp, mode }) =>
    Effect.gen(function* () {
      const { respond, bodies } = yield* simulated()
      const call = (at: number) => respond({ model: GPT, input: long(`${at}`, 1100), ...fields })
      yield* Effect.forEach(Array.from({ length: 130 }), (_, at) => call(at))
      if (followUp) yield* respond({ model: GPT, ...followUp })
      yield* Effect.zipRight(TestClock.adjust("1 hour"), call(130))
      expect(bodies.at(-1).prompt_cache_options?.mode).toBe(mode)
    })
  )

  it.scoped.each([
    { fields: {}, options: { ttl: "12h" } },
    { fields: { prompt_cache_options: { mode: "implicit" } }, options: { mode: "implicit", ttl: "12h" } },
    { fields: { prompt_cache_retention: "24h" }, options: undefined }
  ])("with $fields gets the options $options on GPT-5.6 after long pauses, as the doctor predicts", (row) =>
    Effect.gen(function* () {
      // A gateway's log also gets the lines of one that starts after it.
      const [off, on] = [yield* simulated(() => ({ cache: { auto: false } })), yield* simulated()]
      const log: Array<Wire> = []
      for (let turns = 1; turns <= 14; turns++) {
        const body = {
          model: GPT,
          tools: [{ type: "function", name, parameters }],
          input: history(turns),
          ...row.fields
        }
        const at = new Date(yield* TestClock.currentTimeMillis).toISOString()
        const [, { json }] = yield* Effect.all([on.respond(body), off.respond(body)])
        log.push({ at, url: "https://api.openai.com/v1/responses", body: off.bodies.at(-1), usage: json.usage })
        yield* TestClock.adjust("40 minutes")
      }
      expect(on.bodies.at(-1).prompt_cache_options).toEqual(row.options)
      const billed = on.logs.reduce((sum, { cost = 0 }) => sum + Number(cost), 0)
      expect(Number((yield* Doctor.diagnose(log)).autopilot!.cost) / billed).toBeCloseTo(1, 1)
    })
  )

  it.scoped("gets a breakpoint on GPT-5.6 once its opening has been shared", () =>
    Effect.gen(function* () {
      const { respond, bodies } = yield* simulated()
      const call = (question: string) =>
        respond({ model: GPT, input: [{ role: "developer", content: long("manual") }, user(question)] })
      const replies = yield* Effect.forEach(["a", "b", "c"], call)
      expect(bodies.map((body) => marksIn(body).length)).toEqual([0, 1, 1])
      expect(replies[2]!.json.usage.input_tokens_details.cached_tokens).toBeGreaterThan(5000)
    })
  )
})

describe("Claude Code's attribution", () => {
  const turn = (model: string, turns: number) => ({
    model,
    system: [attribution(turns), marked(long("manual"))],
    messages: [...history(turns).slice(0, -1), user([marked(turns === 1 ? long("task") : `${2 * turns - 2}`)])]
  })

  it.scoped("does not make each turn a conversation to keep warm", () =>
    Effect.gen(function* () {
      const { message, renewals } = yield* simulated(() => ({ cache: { keepWarm: true } }))
      const replies = yield* Effect.forEach([1, 2, 3, 4], (turns) => message(turn(CLAUDE, turns)))
      yield* pass(6)
      expect(replies[3]!.json.usage.cache_read_input_tokens).toBeGreaterThan(10_000)
      expect(renewals().map(({ system }) => system[0])).toEqual([attribution(4)])
    })
  )

  it.scoped.each([
    { model: "acme/tiny", providerModel: "claude-tiny", blocks: 2 },
    { model: "acme/claude-tiny", providerModel: "deployment", blocks: 2 },
    { model: "acme/tiny", providerModel: "tiny", blocks: 1 }
  ])("leaves $model, served as $providerModel, with $blocks system blocks", ({ model, providerModel, blocks }) =>
    Effect.gen(function* () {
      const { message, sent } = yield* serve(configOf([row("claude", { model, providerModel })]))
      const fields = turn(model, 2)
      yield* message(fields)
      expect(sent[0]!.body).toMatchObject({ messages: fields.messages, system: fields.system.slice(-blocks) })
    })
  )

  it.scoped("reaches a Claude model that the catalog lacks", () =>
    Effect.gen(function* () {
      const { message, bodies } = yield* simulated()
      yield* message(turn("anthropic/claude-novel-9", 1))
      expect(bodies[0].system[0]).toEqual(attribution(1))
    })
  )
})

it.scoped("a conversation that cannot be renewed gets a long lifetime, though its key's other calls are renewed", () =>
  Effect.gen(function* () {
    const { message, bodies, renewals } = yield* simulated(() => ({ cache: { keepWarm: true } }))
    const fields = {
      model: "anthropic/claude-haiku-4-5",
      max_tokens: 4000,
      tools: [{ name, input_schema: parameters }]
    }
    for (let turns = 1; turns <= 8; turns++) {
      yield* message({ ...fields, thinking: { type: "enabled", budget_tokens: 2000 }, messages: history(turns) })
      yield* TestClock.adjust("5 seconds")
      yield* Effect.zipRight(message({ ...fields, messages: [user(long(`aside ${turns}`))] }), pass(8))
    }
    expect(renewals().length).toBeGreaterThan(0)
    expect(marksIn(bodies.findLast(({ thinking }) => thinking))).toContain("1h")
  })
)

it.scoped("sessions of a Chat client share their opening on GPT-5.6", () =>
  Effect.gen(function* () {
    const { ask } = yield* simulated()
    const call = (id: string) =>
      ask({ model: GPT, messages: [{ role: "system", content: long("manual") }, user(id)] }, { "x-session-id": id })
    const [, second] = yield* Effect.forEach(["a", "b"], call)
    expect(second!.json.usage.prompt_tokens_details.cached_tokens).toBeGreaterThan(5000)
  })
)

it.scoped.each([
  { change: "nothing", key: keyFor("a"), renewals: 2 },
  { change: "the key is removed", key: keyFor("b"), renewals: 1 },
  { change: "the key is disabled", key: keyFor("a", { active: false }), renewals: 1 },
  { change: "the key has expired", key: keyFor("a", { expires: "1970-01-01T00:07Z" }), renewals: 1 },
  { change: "the key loses the model", key: keyFor("a", { models: [GPT] }), renewals: 1 },
  { change: "the key's budget is used up", key: keyFor("a", { budget: { usd: 0, per: "day" } }), renewals: 1 },
  { change: "the key has keepWarm off", key: keyFor("a", { cache: { keepWarm: false } }), renewals: 1 }
])("after a reload in which $change, $renewals renewals are made in ten minutes", ({ key, renewals }) =>
  Effect.gen(function* () {
    let keys = [keyFor("a")]
    const gateway = yield* simulated(() => ({ cache: { keepWarm: true }, keys }))
    yield* Effect.zipRight(CLIENTS[1]!.call(gateway, 1, {}, as("a")), pass(5))
    keys = [key]
    yield* Effect.zipRight(gateway.reload, pass(5))
    expect(gateway.renewals()).toHaveLength(renewals)
  })
)
