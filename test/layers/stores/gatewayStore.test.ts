import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { makeMemoryGatewayStore } from "../../../src/layers/stores/gatewayStore.js"
import { storeSuite } from "./gatewayStoreSuite.js"

storeSuite(makeMemoryGatewayStore(2 ** 24))

it.effect("drops the reply that was used longest ago when it is full", () =>
  Effect.gen(function* () {
    const { replies } = yield* makeMemoryGatewayStore(10_000)
    const keep = (key: string) => replies.set(key, key.repeat(4000), 1000)
    yield* Effect.all([keep("a"), keep("b"), replies.get("a"), keep("c")])
    expect((yield* Effect.forEach("abc", replies.get)).map((text) => text?.[0])).toEqual(["a", undefined, "c"])
  })
)
