import type * as Effect from "effect/Effect"
import type { Windows } from "../../layers/stores/gateway/windows.js"
import type { SetupError } from "../../schema/ModelError.js"
import type { Store } from "../../services/gatewayStore.js"
import type { ConfigSnapshot } from "./config/snapshot.js"
import type { BodyMemory } from "./http/bodyMemory.js"
import type { Metrics } from "./metrics.js"
import type { HealthBoard } from "./routing/health.js"

/** What one running gateway holds. */
export interface State {
  /** The one that new requests take. */
  generation: ConfigSnapshot
  isDraining: boolean
  readonly store: Store
  /** The rate windows to count in while the store is down. */
  readonly ownWindows: Windows
  readonly bodies: BodyMemory
  readonly health: HealthBoard
  readonly metrics: Metrics
  readonly reload: Effect.Effect<string, SetupError>
}
