// The items of translated replies, for clients that later name them by their ids alone. Each is encrypted with its id,
// which only its client has, so the store holds no reply that can be read.
import * as Effect from "effect/Effect"
import { createCipheriv, createDecipheriv, hash, randomBytes } from "node:crypto"
import { GatewayError } from "../error.js"
import type { Items } from "../inbound/protocol.js"
import type { RequestContext } from "./context.js"
import { readEntries, writeEntries } from "./entries.js"

const CIPHER = "aes-256-gcm"
const NONCE_BYTES = 12
const TAG_BYTES = 16

const secretOf = (id: string): Buffer => hash("sha256", `secret\n${id}`, "buffer")

const encrypt = (id: string, text: string): string => {
  const nonce = randomBytes(NONCE_BYTES)
  const cipher = createCipheriv(CIPHER, secretOf(id), nonce)
  return Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString("base64")
}

const decrypt = (id: string, stored: string): string => {
  const bytes = Buffer.from(stored, "base64")
  const decipher = createDecipheriv(CIPHER, secretOf(id), bytes.subarray(0, NONCE_BYTES)).setAuthTag(
    bytes.subarray(-TAG_BYTES)
  )
  return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString()
}

export const keepItems = (context: RequestContext, items: Items | undefined): Effect.Effect<void> => {
  const encrypted = [...(items?.made ?? [])].map(([id, text]) => [id, encrypt(id, text)] as const)
  return writeEntries(context, "items", encrypted)
}

/** The items count towards the limit on a body, as if the caller had sent them. */
export const loadItems = (
  context: RequestContext,
  { wanted }: Items
): Effect.Effect<ReadonlyMap<string, string>, GatewayError> =>
  Effect.gen(function* () {
    const ids = wanted.map(({ value }) => value)
    const stored = yield* readEntries(context, "items", ids)
    const items = new Map<string, string>()
    let bytes = 0
    for (const { value: id, param } of wanted) {
      const entry = stored.get(id)
      if (entry === undefined) {
        const message = `${param} names no item that the gateway has kept for this key. Send the item itself, as clients do with store: false.`
        return yield* new GatewayError({ status: 404, param, message })
      }
      if ((bytes += Buffer.byteLength(entry, "base64")) > context.snapshot.bytes.body) {
        const message = `With the items that it refers to, the body is larger than ${context.snapshot.bytes.body / 2 ** 20} MiB.`
        return yield* new GatewayError({ status: 413, message })
      }
      items.set(id, decrypt(id, entry))
    }
    return items
  })
