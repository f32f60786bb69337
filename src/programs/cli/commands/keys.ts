import * as Effect from "effect/Effect"
import { randomBytes } from "node:crypto"
import { checker } from "../../../schema/internal/decodeInput.js"
import { sha256 } from "../../../schema/internal/digest.js"
import { KeyId } from "../../gateway/config/config.js"
import { type Command, makeCommand } from "../command.js"
import { UsageError } from "../failure.js"
import { note, print } from "../host.js"

export const keys: Command = makeCommand(
  {
    name: "keys",
    summary: "Make a key for the gateway, and print it with its line for the config.",
    argument: { name: "new", arity: "optional", description: "Make a key." },
    options: {
      id: {
        type: "string",
        placeholder: "NAME",
        description: "The key's name in the config, the log and the metrics. By default one is made up."
      }
    },
    examples: ["heddle keys new --id team-a"]
  },
  ({ id: given }, [action]) =>
    Effect.gen(function* () {
      if (action !== "new") return yield* new UsageError({ message: "To make a key, run: heddle keys new" })
      const key = `hd-${randomBytes(32).toString("base64url")}`
      const hash = sha256(key)
      const id = yield* checker(KeyId)(given ?? `key-${hash.slice(0, 6)}`, "--id")
      yield* print(`${key}\n  - { id: "${id}", sha256: "${hash}" }\n`)
      yield* note("The first line is the key, which is kept nowhere. Put the second under keys: in heddle.yaml.")
    })
)
