import type { GatewayStore } from "../../../services/gatewayStore.js"
import type { ConfigSnapshot } from "../config/snapshot.js"
import type { SpendStores } from "../stores.js"

/** What the work in the background needs of a gateway. A reload replaces its parts. */
export interface Watched {
  readonly snapshot: ConfigSnapshot
  readonly store: GatewayStore["Type"]
  readonly spend: SpendStores
}
