import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import Sqlite from "libsql"
import { copyFileSync, readdirSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { SpendStore } from "../../src/index.js"
import { serve } from "../programs/gateway/kit.js"
import { scratchFile } from "../support/files.js"
import { firmConfig } from "./firm.js"
import { pathOf, textOf } from "./samples.js"
import { checkDatabase, LONG_AFTER } from "./storeChecks.js"

const copyAfter = (statements: string) =>
  Effect.tap(scratchFile("heddle.db"), (file) => {
    copyFileSync(pathOf("v2/stores/gateway.db"), file)
    const connection = new Sqlite(file)
    connection.exec(statements)
    connection.close()
  })

it.scoped("a gateway goes on with the SQLite file that two replicas left, one of them by a crash", () =>
  Effect.flatMap(copyAfter(LONG_AFTER), (file) => checkDatabase("sqlite", file))
)

it.scoped("each of today's tables has rows in the sample", () =>
  Effect.gen(function* () {
    const file = yield* copyAfter("")
    yield* Effect.scoped(Layer.build(SpendStore.layerSqlite(file)))
    const [today, sample] = [new Sqlite(file), new Sqlite(yield* copyAfter(""))]
    const tables = today.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").raw().all().flat()
    expect(tables.filter((name) => sample.prepare(`SELECT 1 FROM ${name}`).all().length === 0)).toEqual([])
  })
)

it.scoped("a gateway does not start on a change to its keys that is newer", () =>
  Effect.gen(function* () {
    const database = yield* copyAfter("UPDATE heddle_key_changes SET change = json_set(change, '$.version', 99)")
    const error = yield* Effect.flip(serve({ ...firmConfig([1]), database }))
    expect(error).toMatchObject({ message: expect.stringContaining("from a newer heddle") })
  })
)

it.scoped("a side file of a newer version is refused by name, and kept", () =>
  Effect.gen(function* () {
    const file = yield* scratchFile("heddle.db")
    writeFileSync(`${file}-unsaved`, textOf("v2/heddle.db-unsaved").replaceAll('"version":1', '"version":99'))
    expect((yield* Effect.flip(Layer.build(SpendStore.layerSqlite(file)))).message).toMatch(
      /version 99.*Upgrade heddle/
    )
    expect(readdirSync(dirname(file)).filter((name) => name.includes("unsaved"))).toHaveLength(1)
  })
)
