import * as Either from "effect/Either"
import { capabilitiesOf, type Offering } from "../../../schema/catalog/offering.js"
import { extendSnapshot, type Snapshot } from "../../../schema/catalog/snapshot.js"
import { vendors } from "../../../schema/catalog/vendors.js"
import { suggestName } from "../../../schema/internal/nearest.js"
import type { SetupError } from "../../../schema/ModelError.js"
import type { Protocol } from "../../../schema/ModelProfile.js"
import { badConfig, type Config } from "./config.js"
import type { Providers } from "./providers.js"

/** The config's word on a provider wins over the catalog's, as it does in `Provider.layer`. */
export const protocolOf = ({ provider, protocol }: Offering, providers: Providers): Protocol | undefined =>
  providers.get(provider)?.protocol ?? protocol ?? vendors.get(provider)?.protocols[0]

/** What a model can do is the same at any host. Whether that host caches it, and its prices, have to be stated. */
const complete = (row: Offering, base: Snapshot, providers: Providers): Offering => {
  const atMaker = base.offerings.find(({ model, provider }) => model === row.model && model.startsWith(`${provider}/`))
  const { promptCache: _, cacheControlParts: __, ...abilities } = atMaker === undefined ? {} : capabilitiesOf(atMaker)
  const whole = { ...abilities, ...row }
  const takesControls = whole.promptCache && protocolOf(row, providers) === "openai-chat" && !whole.cacheBreakpoints
  return takesControls ? { cacheControlParts: true, ...whole } : whole
}

const problemOf = (row: Offering, providers: Providers): string | undefined => {
  const served = providers.get(row.provider)
  if (served === undefined && !vendors.has(row.provider)) {
    return `provider is not under config.providers, so it has no endpoint. ${suggestName(row.provider, [...providers.keys()])}`
  }
  return row.protocol !== undefined && row.protocol !== (served?.protocol ?? row.protocol)
    ? "protocol differs from its provider's. Give each protocol a provider of its own."
    : undefined
}

export const catalogFor = (
  { offerings = [] }: Config,
  base: Snapshot,
  providers: Providers
): Either.Either<Snapshot, SetupError> => {
  for (const [at, row] of offerings.entries()) {
    const problem = problemOf(row, providers)
    if (problem !== undefined) return Either.left(badConfig(`config.offerings[${at}].${problem}`))
  }
  const rows = offerings.map((row) => complete(row, base, providers))
  return rows.length === 0 ? Either.right(base) : extendSnapshot(base, rows)
}
