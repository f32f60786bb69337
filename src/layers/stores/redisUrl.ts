import * as Schema from "effect/Schema"
import { secret } from "../../schema/internal/headers.js"

const description = "a URL such as redis://127.0.0.1:6379"

export const RedisUrl = secret(Schema.String.pipe(Schema.pattern(/^rediss?:\/\/\S+$/, { description })), description)

export const DEFAULT_PREFIX = "heddle"

export const RedisPrefix: Schema.Schema<string> = Schema.String.pipe(
  Schema.pattern(/^[\w.:-]{1,64}$/, { description: "a name of 1 to 64 letters, digits, and . _ : -" })
)
