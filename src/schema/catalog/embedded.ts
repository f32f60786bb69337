import { generation, offeringsJson } from "./generated.js"
import { freeze, type Offering, type Snapshot } from "./offering.js"

let parsed: ReadonlyArray<Offering> | undefined

/**
 * The generator validated and hashed the rows, so no program pays for that. They are kept as JSON text, which loads
 * faster than object literals, and are parsed on first use.
 */
export const embeddedSnapshot: Snapshot = Object.freeze({
  generation,
  get offerings() {
    return (parsed ??= freeze(JSON.parse(offeringsJson) as ReadonlyArray<Offering>))
  }
})
