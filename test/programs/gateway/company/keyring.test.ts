import { assert, it } from "@effect/vitest"
import { Effect } from "effect"
import { openKeyring } from "../../../../src/programs/gateway/access/keyring.js"

it.live("a key stays revoked when the database is restored from a damaged backup", () =>
  Effect.gen(function* () {
    const key = { id: "ada", sha256: "a".repeat(64) }
    let texts = [JSON.stringify({ version: 1, at: "2026-01-01T00:00:00Z", by: "cli", action: "revoke", key })]
    const keyring = yield* openKeyring({
      after: (count) => Effect.sync(() => texts.slice(count)),
      append: () => Effect.succeed(false)
    })
    texts = ["{"]
    assert.match((yield* Effect.flip(keyring.refresh)).message, /damaged/)
    assert.isTrue(keyring.isRevoked(key.sha256))
  })
)
