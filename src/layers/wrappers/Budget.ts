import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import type { SetupError } from "../../schema/ModelError.js"
import { Batch } from "../../services/batch.js"
import type { Budget } from "../../services/budgets.js"
import { EmbeddingModel } from "../../services/embeddingModel.js"
import { addBudget, subjectOf, withBudget } from "../../services/internal/budgeted.js"
import { ModelAdapter } from "../../services/ModelAdapter.js"
import { limitLayer } from "./limitLayer.js"
import { makeBudget, type Options } from "./makeBudget.js"

export type { Options }

/**
 * Fails calls with `BudgetExceeded` once a limit is reached. Every attempt first reserves the most that it can cost,
 * and waits if that does not fit beside those in flight, so the total passes a limit by one attempt at most. The
 * embeddings and batches of a program that has this model count against it too.
 */
export const layer = (options: Options): Layer.Layer<ModelAdapter, SetupError, ModelAdapter> =>
  limitLayer(ModelAdapter, (inner) => makeBudget(options, subjectOf(inner)), withBudget)

const under = <A, E, R>(budget: Budget, call: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.mapInputContext(call, (caller: Context.Context<R>) => addBudget(caller, budget))

/** The same limits around an embedding model, for a program that has no chat model or gives embeddings their own. */
export const layerEmbeddings = (options: Options): Layer.Layer<EmbeddingModel, SetupError, EmbeddingModel> =>
  limitLayer(
    EmbeddingModel,
    (inner) => makeBudget(options, subjectOf(inner)),
    (inner, budget) => EmbeddingModel.of({ ...inner, embed: (...call) => under(budget, inner.embed(...call)) })
  )

/** The same limits around batches. A job is sent only if the most that it can cost fits. */
export const layerBatch = (options: Options): Layer.Layer<Batch, SetupError, Batch> =>
  limitLayer(
    Batch,
    () => makeBudget(options, "batches"),
    (inner, budget) =>
      Batch.of({
        ...inner,
        submit: (items, options) => under(budget, inner.submit(items, options)),
        results: (job) =>
          Stream.mapInputContext(inner.results(job), (caller: Context.Context<never>) => addBudget(caller, budget))
      })
  )
