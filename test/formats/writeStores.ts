// Writes the samples that take processes and servers: npx tsx test/formats/writeStores.ts NEW_FOLDER
// It needs PostgreSQL and Redis, as test/outside/services does.
import { Effect, Layer, Schedule } from "effect"
import Sqlite from "libsql"
import { execFileSync } from "node:child_process"
import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { stringify } from "yaml"
import { DurableAgent, type Gateway } from "../../src/index.js"
import { serve as serveSimulator } from "../../src/layers/testing/simulator/server.js"
import { makeSimulator } from "../../src/layers/testing/simulator/simulate.js"
import { echo, makeAccount } from "../layers/providers/batch/kit.js"
import { startPostgres } from "../outside/support/postgres.js"
import { redisServer } from "../outside/support/redis.js"
import { heddle } from "../programs/cli/harness.js"
import { makeDesk, payer, YES } from "../programs/durable/desk.js"
import { adminOf, bearer, eventually } from "../programs/gateway/company/kit.js"
import { as, listenOnLoopback, until, type Wire } from "../programs/gateway/kit.js"
import { scratchFile } from "../support/files.js"
import { serveProcess } from "../support/serveProcess.js"
import { CLAUDE, firmConfig, GPT, turnAt } from "./firm.js"

const folder = process.argv[2]!
mkdirSync(folder)
const save = (name: string, text: string) => writeFileSync(join(folder, name), text)

/** Without what only psql, or only this version of PostgreSQL, would take. */
const dump = (url: string) =>
  execFileSync("pg_dump", ["--inserts", "--no-owner", url], { encoding: "utf8" }).replace(
    /^(--.*|\\.*|SET .*|)\n/gm,
    ""
  )

/** Ends once the key `app` has stored ids, and its team's alert has been sent. */
const openFirm = (place: Gateway.Config) =>
  Effect.gen(function* () {
    const asked: Array<string> = []
    // The provider of acme/tiny never answers.
    const origin = yield* listenOnLoopback(({ url = "" }, response) => {
      asked.push(url)
      if (url === "/alerts") response.end()
    })
    const vendors = yield* serveSimulator(yield* makeSimulator({ replies: () => "Hello." }), 0)
    const file = yield* scratchFile("heddle.yaml")
    writeFileSync(file, stringify({ ...firmConfig([0.0001], origin, vendors), ...place }))
    const start = serveProcess("--config", file)
    const gateway = yield* start
    const responseId = (yield* gateway.respond({ model: GPT }, as("app"))).json.id
    const { output } = (yield* gateway.respond({ model: CLAUDE, input: turnAt(0).system.slice(0, 900) }, as("app")))
      .json
    yield* until(() => gateway.logs().some(({ message }) => message === "alert"))
    return { file, asked, start, gateway, ids: { responseId, itemIds: output.map(({ id }: Wire) => id) } }
  })

/** One replica dies in a request. Another, which still takes it for the doctor, serves one more and stops. */
const fillDatabase = (database: string, count: (table: string) => Promise<number>) =>
  Effect.gen(function* () {
    const { file, asked, start, gateway, ids } = yield* openFirm({ database })
    const other = yield* start
    const command = (words: string) => Effect.map(heddle(`keys ${words} --config ${file}`), (it) => it.stdout.trim())
    const ada = yield* command("add --id ada --name Ada --team search --budget 5 --per week --requests-per-minute 20")
    const gone = yield* command("add --id gone")
    yield* command("revoke gone")
    for (const it of [gateway, other]) yield* eventually(it.get("/v1/models", bearer(ada)), (it) => it.status === 200)

    for (const hour of [0, 1]) yield* gateway.message(turnAt(hour), bearer(ada))
    yield* eventually(adminOf(gateway).read("admin/losses"), ({ keys }) => keys.length > 0)
    yield* Effect.forkScoped(Effect.exit(gateway.ask({ max_tokens: 100 }, bearer(ada))))
    yield* until(() => asked.some((url) => url.startsWith("/chat")))
    gateway.child.kill("SIGKILL")
    yield* other.message(turnAt(2), bearer(ada))
    yield* eventually(
      Effect.promise(() => count("heddle_digests")),
      Boolean
    )
    other.child.kill("SIGTERM")
    yield* other.exitCode
    return { at: Date.now(), keys: { ada, gone }, ...ids }
  })

const inSqlite = Effect.gen(function* () {
  const file = yield* scratchFile("heddle.db")
  const given = yield* fillDatabase(
    file,
    async (table) => new Sqlite(file).prepare(`SELECT 1 FROM ${table}`).all().length
  )
  copyFileSync(file, join(folder, "gateway.db"))
  return given
})

const postgres = await startPostgres()

const inPostgres = Effect.gen(function* () {
  const url = yield* Effect.promise(() => postgres.newDatabase())
  const given = yield* fillDatabase(url, (table) => postgres.query(url, `SELECT count(*) FROM ${table}`).then(Number))
  save("gateway.sql", dump(url))
  return given
})

const inRedis = Effect.gen(function* () {
  const { url, command } = yield* redisServer
  const { gateway, ids } = yield* openFirm({ store: url })
  gateway.child.kill("SIGTERM")
  yield* gateway.exitCode
  const commands = []
  for (const key of (yield* command<Array<string>>("KEYS", "*")).sort()) {
    const type = yield* command("TYPE", key)
    if (type === "string") commands.push(["SET", key, yield* command("GET", key)])
    if (type === "hash") commands.push(["HSET", key, ...Object.entries(yield* command<object>("HGETALL", key)).flat()])
    if (type === "set") commands.push(["SADD", key, ...(yield* command<Array<string>>("SMEMBERS", key))])
  }
  save("redis.json", `${JSON.stringify(commands, undefined, 2)}\n`)
  return { at: Date.now(), ...ids }
})

/** One run has ended, one waits for the second of two approvals, and no runner has seen the third. */
const durableRuns = Effect.gen(function* () {
  const [url, { agent, done }] = [yield* Effect.promise(() => postgres.newDatabase()), makeDesk()]
  const isAsleep = Effect.promise(() =>
    postgres.query(url, "SELECT 1 FROM heddle_cluster_messages WHERE NOT processed")
  )
  yield* Effect.gen(function* () {
    for (const [key, prompt, to] of [
      ["ended", "cy", "cy"],
      ["waiting", "ann bob", "ann"]
    ] as const) {
      yield* DurableAgent.start(agent, prompt, { key })
      yield* DurableAgent.awaitPending(agent, key)
      yield* DurableAgent.decide(agent, key, { [to]: YES })
      yield* until(() => done.includes(to))
    }
    yield* DurableAgent.await(agent, "ended")
    yield* eventually(isAsleep, (rows) => rows === "")
  }).pipe(Effect.provide(Layer.provide(DurableAgent.layerRunner({ url, agents: [agent] }), payer())))
  yield* Effect.provide(DurableAgent.start(agent, "dee", { key: "new" }), DurableAgent.layerClient({ url }))
  save("durable.sql", dump(url))
})

/** `heddle batch` is stopped while it waits. */
const stoppedBatch = Effect.gen(function* () {
  process.env.XDG_STATE_HOME = yield* scratchFile("state")
  const account = yield* makeAccount({ replies: echo, batchDuration: "2 seconds" })
  const file = yield* scratchFile("items.jsonl")
  writeFileSync(
    file,
    '{"id":"a","prompt":"One"}\n{"request":{"messages":[{"role":"user","parts":[{"type":"text","text":"Two"}]}]}}\n'
  )
  const options = { http: account.http, env: { ANTHROPIC_API_KEY: "dummy" } }
  const run = heddle(`batch ${file} -m ${CLAUDE} --max-tokens 50 --key night`, options)
  const isSubmitted = () => existsSync(`${file}.job`) && !JSON.parse(readFileSync(`${file}.job`, "utf8")).isPartial
  yield* Effect.raceFirst(
    run,
    Effect.repeat(Effect.sync(isSubmitted), { until: Boolean, schedule: Schedule.spaced(5) })
  )
  for (const end of ["", ".job"]) copyFileSync(file + end, join(folder, `items.jsonl${end}`))
  account.meddle = ({ url }, answer) =>
    Effect.tap(answer, (it) =>
      url.pathname.endsWith("/results")
        ? it
            .clone()
            .text()
            .then((text) => save("items-results.jsonl", text))
        : undefined
    )
  yield* run
})

await Effect.gen(function* () {
  const [sqlite, postgres, redis] = yield* Effect.forEach([inSqlite, inPostgres, inRedis], Effect.scoped)
  save("given.json", `${JSON.stringify({ sqlite, postgres, redis }, undefined, 2)}\n`)
  yield* durableRuns
  yield* Effect.scoped(stoppedBatch)
}).pipe(Effect.timeout("3 minutes"), Effect.ensuring(Effect.promise(postgres.remove)), Effect.runPromise)
