import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { randomUUID } from "node:crypto"
import { Callback, checker } from "../../schema/internal/decodeInput.js"
import { PositiveDuration } from "../../schema/internal/time.js"
import { ExtensionError, type ModelError, type SetupError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import { Dollars } from "../../schema/spend/decimal.js"
import type { Budget } from "../../services/budgets.js"
import { findService } from "../../services/internal/lookup.js"
import { withRunMetadata } from "../../services/spendScope.js"
import { SpendStore } from "../../services/spendStore.js"
import { makeMemorySpendStore } from "../stores/spend/memory.js"

/** At least one of the two limits. */
export interface Options {
  /** US dollars, as a number or an exact decimal string. */
  readonly usd?: number | string | undefined
  /** Input and output tokens together, cached ones included. */
  readonly tokens?: number | undefined
  /** Starts the limits again with each UTC day, week (from Monday) or month. By default they never start again. */
  readonly per?: "day" | "week" | "month" | undefined
  /**
   * Whose budget a call uses. Each name has the limits to itself, and its total is kept in the `SpendStore`. A budget
   * with `per` and no account is named after its model. Without `per`, calls that have no name share one budget, which
   * lasts as long as the layer.
   */
  readonly account?: string | ((request: ModelRequest) => string | undefined) | undefined
  /**
   * What a dollar limit does after a reply with no known cost. `refuse`, the default, stops further requests, since the
   * limit can no longer be kept. `allow` counts the reply as free.
   */
  readonly unpriced?: "refuse" | "allow" | undefined
  /** How long a call waits for room while the queue before it does not move. One minute by default. */
  readonly maxWait?: Duration.DurationInput | undefined
}

/** PostgreSQL takes neither NUL nor half a surrogate pair. */
const Name = Schema.String.pipe(
  Schema.pattern(/^[^\p{Cc}\p{Cs}]{1,256}$/u),
  Schema.annotations({ description: "a name of 1 to 256 printable characters" })
)

const checkName = checker(Schema.UndefinedOr(Name))

const checkOptions = checker(
  Schema.Struct({
    usd: optional(Dollars),
    tokens: optional(Schema.NonNegativeInt.annotations({ description: "a whole number from 0 up" })),
    per: optional(Schema.Literal("day", "week", "month")),
    account: optional(Schema.Union(Name, Callback)),
    unpriced: optional(Schema.Literal("refuse", "allow")),
    maxWait: optional(PositiveDuration)
  }).pipe(
    Schema.filter(({ usd, tokens }) => (usd ?? tokens) !== undefined, { description: "a limit in usd, tokens or both" })
  )
)

const nameFor = (account: Options["account"], request: ModelRequest): Either.Either<string | undefined, ModelError> =>
  typeof account !== "function"
    ? Either.right(account)
    : Either.try(() => account(request)).pipe(
        Either.flatMap((name) => checkName(name, "The account")),
        Either.mapLeft((cause) => new ExtensionError({ source: "The budget's account function", cause }))
      )

/** The account of the calls that an `account` function has no name for. */
export const DEFAULT_ACCOUNT = "(default)"

/** `subject` is what it is put around, and `root` is what an error calls the options. */
export const makeBudget = (options: Options, subject: string, root = "options"): Effect.Effect<Budget, SetupError> =>
  Effect.gen(function* () {
    yield* checkOptions(options, root)
    const { usd, tokens, per, account, unpriced = "refuse", maxWait = "1 minute" } = options
    const terms = { limit: { usd, tokens, per }, unpriced }
    const wait = { millis: Duration.toMillis(maxWait), whileMoving: true }
    const services = yield* Effect.context<never>()
    // Nothing reads its attempts.
    const own = yield* makeMemorySpendStore(0)
    const unnamed = randomUUID()
    // A period has to outlast the process. The name leaves the limit out, so that a changed one counts what was spent.
    const implied = per && (account === undefined ? `(${subject})` : DEFAULT_ACCOUNT)
    return {
      listenerFor: (caller, request) =>
        Either.map(nameFor(account, withRunMetadata(caller, request)), (name = implied) => {
          const provided = findService([caller, services], SpendStore)
          const store = name === undefined ? own : (provided ?? own)
          return { payers: [{ id: `budget:${name ?? unnamed}`, store, wait, ...terms }] as const, store: provided }
        }),
      storeFor: (caller) => findService([caller, services], SpendStore),
      ownStore: own
    }
  })
