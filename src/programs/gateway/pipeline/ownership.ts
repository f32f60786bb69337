// All keys share the operator's accounts, so the gateway has to know whose each thing is that a provider stores.
import * as Effect from "effect/Effect"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import { badField, GatewayError } from "../error.js"
import type { Mention } from "../inbound/protocol.js"
import type { Account, Route } from "../routing/directory.js"
import type { Candidate } from "../routing/plan.js"
import type { RequestContext } from "./context.js"
import { readEntries, writeEntries } from "./entries.js"

/** The routes that a call may take, and the account that it has to take, if it uses something that is stored. */
export interface Placement {
  readonly candidates: ReadonlyArray<Candidate>
  /** The empty id stands for a provider's first account. */
  readonly accountId: string | undefined
  /** The size of the largest conversation that one of the ids came from. */
  readonly storedTokens?: number
}

/** An entry is `provider/account tokens`. An id that the config grants stays the config's to take back. */
export const recordOwner = (
  context: RequestContext,
  ids: ReadonlyArray<string>,
  { usage }: ModelResponse,
  { offering }: Route,
  account: Account
): Effect.Effect<void> => {
  const entry = `${offering.provider}/${account.id} ${usage.totalTokens}`
  const made = ids.filter((id) => !context.key?.storedIds?.includes(id))
  return writeEntries(
    context,
    "owners",
    made.map((id) => [id, entry])
  )
}

/** The same for an id of another key's as for one that does not exist. */
const notFound = ({ param }: Mention): GatewayError =>
  new GatewayError({
    status: 404,
    param,
    code: param === "previous_response_id" ? "previous_response_not_found" : undefined,
    message: `${param} names nothing that this key has made through the gateway in the last 30 days.`
  })

/** A gateway without keys has one caller, who may use all that its accounts hold. */
export const place = (
  context: RequestContext,
  storedIds: ReadonlyArray<Mention> = [],
  candidates: ReadonlyArray<Candidate>
): Effect.Effect<Placement, GatewayError> => {
  if (storedIds.length === 0) return Effect.succeed({ candidates, accountId: undefined })
  return Effect.gen(function* () {
    const { key } = context
    const ids = storedIds.map(({ value }) => value)
    const entries = [...(yield* readEntries(context, "owners", ids))].map(([id, text]) => [id, ...text.split(" ")])
    const holders = new Map(entries.map(([id, holder]) => [id!, holder!]))
    const storedTokens = entries.reduce((most, [, , tokens]) => Math.max(most, Number(tokens)), 0)
    const unknown = key && storedIds.find(({ value }) => !holders.has(value) && !key.storedIds?.includes(value))
    if (unknown) return yield* notFound(unknown)
    const [holder] = holders.values()
    if (holder === undefined) return { candidates, accountId: "" }

    const stray = storedIds.find(({ value }) => (holders.get(value) ?? holder) !== holder)
    if (stray) return yield* badField(stray.param, "is stored in another account than the request's other ids.")
    const [provider, accountId = ""] = holder.split("/")
    const holds = ({ offering, accounts }: Route): boolean =>
      offering.provider === provider && (accountId === "" || accounts.some(({ id }) => id === accountId))
    const able = candidates.filter(({ route }) => holds(route))
    if (able.length > 0) return { candidates: able, accountId, storedTokens }
    return yield* badField(
      storedIds[0]!.param,
      `is stored in an account at ${provider} that does not serve this model.`
    )
  })
}
