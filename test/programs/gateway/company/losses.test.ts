import { describe, it } from "@effect/vitest"
import { Effect, Layer, TestClock } from "effect"
import { readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect } from "vitest"
import { Doctor, Simulator } from "../../../../src/index.js"
import { CLAUDE, long, pass } from "../../../layers/wrappers/autopilot/kit.js"
import { as, keyFor, marked, serveOver, user, type Wire } from "../kit.js"
import { ADMIN, adminOf, eventually, onDisk, realPause } from "./kit.js"

/** Replicas on one file and one simulator. */
const company = (count: number, fields: Wire = {}) =>
  Effect.gen(function* () {
    const { database } = yield* onDisk()
    const audit = { file: join(dirname(database), "audit.jsonl") }
    const simulator = Layer.succeedContext(yield* Layer.build(Simulator.layer()))
    const providers = { anthropic: { apiKey: "dummy", baseUrl: "http://127.0.0.1:1/v1" } }
    const keys = [ADMIN, keyFor("a", { team: "search" }), keyFor("b"), keyFor("warm", { team: "warm" })]
    const teams = { search: null, warm: { cache: { keepWarm: true } } }
    const config = { listen: "127.0.0.1:0", database, providers, keys, teams, audit, ...fields }
    const replicas = yield* Effect.replicateEffect(serveOver(config, simulator), count)
    const admin = adminOf(replicas[0]!)
    const turn = (id: string, at: number, system: string, more = {}) => {
      const history = Array.from({ length: 2 * at }, (_, it) => ({
        role: it % 2 ? "assistant" : "user",
        content: `${id} ${it}`
      }))
      const messages = [...history, { role: "user", content: [marked(`${id} ${2 * at}`)] }]
      return replicas[at % count]!.message({ model: CLAUDE, system, messages, ...more }, as(id))
    }
    const losses = (examined: number, query = "") =>
      eventually(admin.read(`admin/losses?${query}`), ({ examinedRequests }) => examinedRequests === examined)
    return { database, audit, admin, turn, losses }
  })

describe.concurrent("the live doctor", () => {
  it.scoped.each([1, 2])(
    "finds on %d replicas what the doctor finds in their audit log, and stores no prompt",
    (count) =>
      Effect.gen(function* () {
        const { turn, losses, audit, database } = yield* company(count)
        for (let at = 0; at < 4; at++) {
          yield* turn("a", at, `It is 12:0${at}. ${long("marzipan")}`)
          yield* turn("b", at, long("steady"))
          yield* TestClock.adjust("10 seconds")
          // The first replica has the lease from here on.
          if (at === 0) yield* losses(2)
        }
        const { rootCauses, lostCost } = yield* Doctor.diagnoseFile(audit.file)
        const { cause, summary, fix, requests, lostTokens } = rootCauses[0]!
        expect([cause, requests]).toEqual(["systemChanged", 3])
        expect(yield* losses(8)).toMatchObject({
          lostCost,
          keys: [
            {
              key: "a",
              team: "search",
              lostCost,
              rootCauses: [{ cause, summary, fix, requests, lostTokens, lostCost }]
            }
          ]
        })
        expect(yield* losses(4, "team=")).toMatchObject({ lostCost: "0", keys: [] })
        expect(yield* losses(0, "since=1970-01-02")).toMatchObject({ lostCost: "0", keys: [] })
        expect(readFileSync(`${database}-wal`, "latin1") + readFileSync(database, "latin1")).not.toContain("marzipan")
      })
  )

  it.scoped("says within a tenth what keepWarm saves a key of another team on the same conversation", () =>
    Effect.gen(function* () {
      const { turn, losses, admin } = yield* company(1)
      for (let at = 0; at < 8; at++) {
        for (const id of ["a", "warm"]) yield* turn(id, at, long(id.padEnd(4, "x")))
        yield* turn("b", at, long("budget"), {
          max_tokens: 2000,
          thinking: { type: "enabled", budget_tokens: 1024 },
          model: "claude-haiku-4-5"
        })
        yield* pass(8)
      }
      yield* pass(13 * 60)
      yield* losses(24)
      yield* realPause(700)
      const { keys } = yield* losses(24)
      const [cold, , warm] = (yield* admin.read("admin/spend?by=key")).map(({ cost }: Wire) => Number(cost))
      const savings = Object.fromEntries(keys.map(({ key, keepWarmSaving = 0 }: Wire) => [key, Number(keepWarmSaving)]))
      expect(Math.abs(savings.a / (cold - warm) - 1)).toBeLessThan(0.1)
      expect([savings.b, savings.warm]).toEqual([0, undefined])
      expect(keys).toMatchObject(["a", "b"].map((key) => ({ key, rootCauses: [{ cause: "expired", requests: 7 }] })))
    })
  )

  it.scoped("keeps the misses that are in doubt when it is stopped", () =>
    Effect.gen(function* () {
      const { database } = yield* onDisk()
      const { lostCost, findings } = yield* Effect.gen(function* () {
        const { turn, audit } = yield* company(1, { database })
        for (const at of [1, 2, 3]) yield* turn("a", 0, `It is 12:0${at}. ${long("marzipan")}`)
        return yield* Doctor.diagnoseFile(audit.file)
      }).pipe(Effect.scoped)
      expect(findings).toHaveLength(2)
      expect(yield* (yield* company(1, { database })).losses(3)).toMatchObject({ lostCost })
    })
  )

  it.scoped("does not offer the autopilot as the fix to a key that has it", () =>
    Effect.gen(function* () {
      const { turn, losses } = yield* company(1, { teams: { search: { cache: { auto: false } }, warm: null } })
      for (const [id, history] of ["a", "b"].flatMap(
        (id) =>
          [
            [id, []],
            [id, [user(long(id)), { role: "assistant", content: "Yes" }]]
          ] as const
      ))
        yield* turn(id, 0, "Hi", { messages: history.length > 0 ? [...history, user("And?")] : [user(long(id))] })
      const fixes = (yield* losses(4)).keys.map(({ key, rootCauses }: Wire) => `${key}: ${rootCauses[0].fix}`).sort()
      expect(fixes).toEqual([
        expect.stringMatching(/^a: .*autopilot does so/),
        expect.stringMatching(/^b: .*a one-off/)
      ])
    })
  )

  it.scoped("examines nothing when it is turned off", () =>
    Effect.gen(function* () {
      const { turn, admin } = yield* company(1, { doctor: false })
      yield* turn("a", 0, long("task"))
      yield* realPause(800)
      expect(yield* admin.read("admin/losses")).toMatchObject({ examinedRequests: 0, skippedRequests: 0 })
    })
  )
})
