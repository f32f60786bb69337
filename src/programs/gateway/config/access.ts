// Keys and teams: who may call the gateway, and how much.
import * as Schema from "effect/Schema"
import { randomBytes } from "node:crypto"
import { matching } from "../../../schema/internal/decodeInput.js"
import { Count, Expiry, ModelNames, optional, Usd, VariableName } from "./fields.js"

export const Scope = Schema.Literal("chat:write", "models:read", "metrics:read", "admin", "*")
export type Scope = typeof Scope.Type

export const DEFAULT_SCOPES: ReadonlyArray<Scope> = ["chat:write", "models:read"]

export const Per = Schema.Literal("day", "week", "month")

const amounts = {
  usd: optional(Usd),
  tokens: optional(Schema.NonNegativeInt),
  unpriced: optional(Schema.Literal("refuse", "allow"))
}

const Budget = Schema.Struct({ ...amounts, per: Per }).pipe(
  Schema.filter(({ usd, tokens }) => (usd ?? tokens) !== undefined, { description: "given usd, tokens or both" })
)

export const KeyId: Schema.Schema<string> = matching(
  /^[\w.@-]{1,64}$/,
  "a name of 1 to 64 letters, digits, and . _ @ -"
)

const isLine = (most: number) => (text: string) => text.length <= most && /^(?!\s)[^\p{Cc}\p{Cs}]+(?<!\s)$/u.test(text)

/** What people call a key or a team. */
const nameOf = (most: number): Schema.Schema<string> =>
  Schema.String.pipe(
    Schema.filter(isLine(most), {
      description: `one line of 1 to ${most} characters, with no space at its ends`,
      jsonSchema: { minLength: 1, maxLength: most }
    })
  )

export const TeamName: Schema.Schema<string> = nameOf(64)
export const KeyName: Schema.Schema<string> = nameOf(200)

export const Cache = Schema.Struct({ auto: optional(Schema.Boolean), keepWarm: optional(Schema.Boolean) })

const limits = {
  models: optional(ModelNames),
  requestsPerMinute: optional(Count),
  budget: optional(Budget),
  cache: optional(Cache)
}

export const Team = Schema.Struct(limits)

const Sha256 = matching(/^[\da-f]{64}$/i, "the 64 hex digits that `heddle keys new` prints, and not the key itself")

const keyFields = {
  id: KeyId,
  team: optional(TeamName),
  scopes: optional(Schema.Array(Scope)),
  active: optional(Schema.Boolean),
  expires: optional(Expiry),
  storedIds: optional(Schema.Array(Schema.NonEmptyString)),
  ...limits
}

/** As the config has it. */
export const ConfiguredKey = Schema.Struct({ ...keyFields, sha256: optional(Sha256), keyEnv: optional(VariableName) })

/** As the database has it. A budget without a period never starts again, as OpenRouter's limits may not. */
export const Key = Schema.Struct({
  ...keyFields,
  sha256: Sha256,
  name: optional(KeyName),
  /** The key's first and last few characters, by which its holder can tell it. */
  label: optional(Schema.String),
  budget: optional(Schema.Struct({ ...amounts, per: optional(Per) }))
})
export interface Key extends Schema.Schema.Type<typeof Key> {}

export type Budget = NonNullable<Key["budget"]>

/** What a key and a team can each be held to. */
export type Limits = Pick<Key, keyof typeof limits>

export const hasScope = ({ scopes = DEFAULT_SCOPES }: Key, scope: Scope): boolean =>
  scopes.some((held) => held === "*" || held === scope)

export const hasExpired = ({ expires }: Key, now: number): boolean =>
  expires !== undefined && now >= Date.parse(expires)

export const makeSecret = (): string => `hd-${randomBytes(32).toString("base64url")}`
