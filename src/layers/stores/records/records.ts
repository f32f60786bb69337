import type { GatewayRecords } from "../../../services/internal/gatewayRecords.js"
import type { Database } from "../sql/database.js"
import { makeEntries } from "./entries.js"
import { makeKeyChanges } from "./keyChanges.js"
import { makeLeases } from "./leases.js"
import { makeDigests, makeLosses } from "./losses.js"
import { makeRequests } from "./requests.js"
import { dropBefore } from "./retention.js"
import { countInWindow } from "./windows.js"

export const makeRecords = (database: Database, now: () => number): GatewayRecords => ({
  entries: makeEntries(database, now),
  leases: makeLeases(database),
  count: countInWindow(database, now),
  keyChanges: makeKeyChanges(database),
  requests: makeRequests(database),
  digests: makeDigests(database),
  losses: makeLosses(database),
  dropBefore: (time) => dropBefore(database, time)
})
