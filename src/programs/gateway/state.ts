import type { Store } from "../../services/gatewayStore.js"
import type * as Effect from "effect/Effect"
import type { SetupError } from "../../schema/ModelError.js"
import type { Metrics } from "./metrics.js"
import type { HealthBoard } from "./routing/health.js"
import type { Generation } from "./setup/generation.js"

/** What one running gateway holds. */
export interface State {
  /** The one that new requests take. */
  generation: Generation
  isDraining: boolean
  readonly store: Store
  readonly health: HealthBoard
  readonly metrics: Metrics
  readonly reload: Effect.Effect<string, SetupError>
}
