import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { decodeInput } from "../../../schema/internal/decodeInput.js"
import { asModelError } from "../../../schema/internal/extension.js"
import { bearer, type HeaderMap, HeaderValue } from "../../../schema/internal/headers.js"
import type { ModelError } from "../../../schema/ModelError.js"
import { type Authorizer, revealSecret, Secret } from "../shared/credentials.js"

/** What signing in to ChatGPT gives. */
export interface Credentials {
  readonly accessToken: string | Redacted.Redacted
  readonly accountId?: string | undefined
  /** True for a FedRAMP account. */
  readonly fedramp?: boolean | undefined
}

/** Signing in and storing tokens are the application's job. A failure of either effect fails the call. */
export interface TokenSource<R = never> {
  /** Run before each attempt. */
  readonly current: Effect.Effect<Credentials, unknown, R>
  /** Run after a 401, once however many calls were refused with the same token. */
  readonly refresh: Effect.Effect<Credentials, unknown, R>
}

const decodeCredentials = decodeInput(
  Schema.Struct({
    accessToken: Secret,
    accountId: Schema.optional(HeaderValue),
    fedramp: Schema.optional(Schema.Boolean)
  }),
  "ignore"
)

const toHeaders = (given: Credentials): Either.Either<HeaderMap, Error> =>
  Either.mapBoth(decodeCredentials(given, "credentials"), {
    onLeft: ({ message }) => new Error(message),
    onRight: ({ accessToken, accountId, fedramp }) => ({
      ...bearer(revealSecret(accessToken)),
      ...(accountId && { "chatgpt-account-id": accountId }),
      ...(fedramp && { "x-openai-fedramp": "true" })
    })
  })

export const authorizerFor = <R>(tokens: TokenSource<R>, originator: string): Effect.Effect<Authorizer, never, R> =>
  Effect.zipWith(Effect.context<R>(), Effect.makeSemaphore(1), (services, lock): Authorizer => {
    const ask = (source: TokenSource<R>["current"]): Effect.Effect<HeaderMap, ModelError> =>
      Effect.provide(source, services).pipe(
        Effect.flatMap(toHeaders),
        Effect.mapError((error) => asModelError("The Codex token source", error))
      )

    // For a source whose `current` goes on giving the token that `refresh` has replaced.
    let renewal: { readonly stale: string | undefined; readonly fresh: HeaderMap } | undefined
    const latest = (current: HeaderMap): HeaderMap =>
      renewal !== undefined && renewal.stale === current.authorization ? renewal.fresh : current

    return {
      sign: () => Effect.map(ask(tokens.current), (current) => ({ ...latest(current), originator })),
      // One at a time, as a refresh token can be spent only once.
      renew: (refused) =>
        lock.withPermits(1)(
          Effect.flatMap(ask(tokens.current), (current) =>
            latest(current).authorization === refused.authorization
              ? Effect.map(ask(tokens.refresh), (fresh) => (renewal = { stale: current.authorization, fresh }))
              : Effect.void
          )
        )
    }
  })
