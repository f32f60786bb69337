import type * as HttpClient from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SetupError } from "../../../schema/ModelError.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { providerLayer } from "../shared/layer.js"
import type { Options as LayerOptions } from "../shared/options.js"
import { codex, reservedHeader } from "./codexProtocol.js"
import { authorizerFor, type Credentials, type TokenSource } from "./codexTokens.js"

export type { Credentials, TokenSource }

/** The options of every provider layer, with a token source in place of the key. */
export interface Options<R = never> extends Omit<LayerOptions, "apiKey"> {
  readonly tokens: TokenSource<R>
  /** The name that your application goes by with OpenAI. `heddle` by default. */
  readonly originator?: string | undefined
}

const BASE_URL = "https://chatgpt.com"

const problemWith = ({ tokens, headers, settings, originator = "" }: Options<unknown>): string | undefined => {
  if (!Effect.isEffect(tokens?.current) || !Effect.isEffect(tokens.refresh)) {
    return "options.tokens must have two effects, current and refresh, that each give { accessToken }."
  }
  if (/[^\x20-\x7e]/.test(originator)) return "options.originator must be one line of ASCII text."
  return (
    reservedHeader("options.headers", headers) ??
    reservedHeader("options.settings.extraHeaders", settings?.extraHeaders)
  )
}

/** OpenAI's models on a ChatGPT subscription: Responses behind OAuth. Its replies have usage and no cost. */
export const layer = <R = never>(
  options: Options<R>
): Layer.Layer<ModelAdapter, SetupError, HttpClient.HttpClient | R> => {
  const problem = problemWith(options)
  if (problem !== undefined) return Layer.fail(new SetupError({ message: problem }))
  const { tokens, originator = "heddle", baseUrl = BASE_URL, ...common } = options
  return Layer.unwrapEffect(
    Effect.map(authorizerFor(tokens, originator), (authorizer) =>
      providerLayer(codex, { ...common, baseUrl }, authorizer)
    )
  )
}
