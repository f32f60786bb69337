import * as Either from "effect/Either"
import type { Capabilities, Protocol } from "../ModelProfile.js"
import { basePathOf, locationIn, parseBaseUrl } from "./endpoints.js"
import { REGIONAL } from "./prices.js"

/** Where a vendor's version of a protocol departs from the common one. */
export interface Quirks {
  /** Settings that it refuses on every model. */
  readonly refusedSettings?: Capabilities["refusedSettings"]
  /** Tool call ids that it accepts, if that is narrower than the protocol's rule. */
  readonly toolCallId?: RegExp
  /** It takes `allowed_tools`, which narrows the choice of tools without changing the cached tool list. */
  readonly allowedTools?: boolean
  /** It can require a tool call, but not the call of one tool by name. */
  readonly noNamedTool?: boolean
  /** It takes a system message after the first, whatever the model is called. */
  readonly laterSystem?: boolean
  /** Whose tools it runs itself. Each protocol knows their form. */
  readonly providerTools?: "anthropic" | "openai" | "google" | "vertex" | "xai" | "openrouter"
  /** Its replies state the bill, with the fees of its tools. */
  readonly statesBill?: boolean
  /** Chat: the output limit is `max_completion_tokens`. */
  readonly maxCompletionTokens?: boolean
  /** Chat: fields that OpenAI's clients send as a matter of course, and that it refuses. */
  readonly refusedFields?: ReadonlyArray<"name" | "user" | "prompt_cache_key">
  /** Chat: the name of the seed field. */
  readonly seedField?: string
  /** Chat: it streams usage unasked, and refuses `stream_options`. */
  readonly noStreamOptions?: boolean
  /** Chat: every assistant turn needs `reasoning_content`, even an empty one. */
  readonly reasoningContentRequired?: boolean
  /** Chat: a user message may not follow a tool result directly. */
  readonly assistantAfterResults?: boolean
  /** Chat: how it takes documents, if not as inline `file` parts alone. */
  readonly documents?: "fileOrUrl" | "documentUrl"
  /** Chat: `strict` is stated on every tool. Some compatible servers refuse the field. */
  readonly statesStrict?: boolean
  /** Responses: it refuses `reasoning.summary`. */
  readonly noReasoningSummary?: boolean
  /** Responses: with `store: false` it returns reasoning for replay only when asked to. */
  readonly encryptedReasoningOnRequest?: boolean
}

/** What a vendor's version of OpenAI's `/embeddings` takes. */
export interface EmbeddingQuirks {
  /** The most in one request. */
  readonly limits?: { readonly texts: number; readonly tokens?: number }
  /** It is a quarter of the size of a list of numbers, and some servers refuse the field that asks for it. */
  readonly base64?: boolean
  /** The field that asks for shorter vectors, or `null` if it has none. */
  readonly dimensionsField?: string | null
}

/** A provider that heddle knows by name. */
export interface Vendor {
  /** The protocols that it speaks, the usual one first. */
  readonly protocols: readonly [Protocol, ...Array<Protocol>]
  /** Absent where each customer has a URL of their own. */
  readonly baseUrl?: string
  /** The variable that holds such a URL. */
  readonly baseUrlVariable?: string
  /** The path that the endpoint's own is added to, where that is not simply the base URL's. */
  readonly basePath?: (baseUrl: URL, protocol: Protocol, modelName: string) => string | undefined
  readonly keyVariable?: string
  /** Its hosts beside that of `baseUrl`, such as regional ones. None may be a name that a customer can claim. */
  readonly otherHosts?: RegExp
  /** The header that takes the bare key, if it is not the protocol's own. */
  readonly keyHeader?: string
  /** The protocols over which it counts a request's tokens. Absent if it cannot. */
  readonly countsOver?: readonly [Protocol, ...Array<Protocol>]
  /** What holds for all its models over its usual protocol, unless the catalog says otherwise. */
  readonly capabilities?: Capabilities
  readonly quirks?: Quirks
  /** `false` if it has no embedding models. */
  readonly embeddings?: EmbeddingQuirks | false
}

const chat = ["openai-chat"] as const
const allThree = ["openai-chat", "openai-responses", "anthropic"] as const

const OPENAI: Quirks = {
  providerTools: "openai",
  maxCompletionTokens: true,
  statesStrict: true,
  allowedTools: true,
  refusedSettings: ["topK"]
}

const OPENAI_EMBEDDINGS: EmbeddingQuirks = { limits: { texts: 2048, tokens: 300_000 }, base64: true }

/** These servers turn the schema into a grammar for the whole reply, which leaves no room for a tool call. */
const GRAMMAR: Capabilities = {
  supportsJsonSchemaOutput: true,
  supportsJsonOutputWithTools: false,
  schemaDialect: "full"
}

/** A resource's endpoint gets the v1 API. A dated `api-version` selects the older one, where Chat names the deployment. */
const azurePath: Vendor["basePath"] = (baseUrl, protocol, modelName) => {
  const [, prefix, deployment] =
    /^(|.*?(?=\/openai))(?:\/openai(\/deployments\/[^/]+)?)?$/.exec(basePathOf(baseUrl)) ?? []
  if (prefix === undefined) return undefined
  if (!/^\d{4}-/.test(baseUrl.searchParams.get("api-version") ?? "")) return `${prefix}/openai/v1`
  if (protocol !== "openai-chat") return `${prefix}/openai`
  return `${prefix}/openai${deployment ?? `/deployments/${encodeURIComponent(modelName)}`}`
}

export const vendors: ReadonlyMap<string, Vendor> = new Map(
  Object.entries<Vendor>({
    anthropic: {
      protocols: ["anthropic"],
      baseUrl: "https://api.anthropic.com",
      keyVariable: "ANTHROPIC_API_KEY",
      countsOver: ["anthropic"],
      quirks: { providerTools: "anthropic" },
      embeddings: false
    },
    openai: {
      protocols: ["openai-responses", "openai-chat"],
      baseUrl: "https://api.openai.com/v1",
      keyVariable: "OPENAI_API_KEY",
      otherHosts: /\.api\.openai\.com$/,
      countsOver: ["openai-responses"],
      quirks: OPENAI,
      embeddings: OPENAI_EMBEDDINGS
    },
    // The model's name is that of a deployment.
    azure: {
      protocols: ["openai-responses", "openai-chat"],
      baseUrlVariable: "AZURE_OPENAI_ENDPOINT",
      basePath: azurePath,
      keyVariable: "AZURE_OPENAI_API_KEY",
      keyHeader: "api-key",
      quirks: { ...OPENAI, laterSystem: true },
      embeddings: OPENAI_EMBEDDINGS
    },
    google: {
      protocols: ["gemini"],
      baseUrl: "https://generativelanguage.googleapis.com",
      keyVariable: "GEMINI_API_KEY",
      countsOver: ["gemini"],
      quirks: { allowedTools: true, providerTools: "google" }
    },
    // The URL and the key are those of express mode. A project has its own URL, and takes an access token.
    // Only its Claude models speak Messages, and their offerings say so.
    vertex: {
      protocols: ["gemini"],
      baseUrl: "https://aiplatform.googleapis.com/v1/publishers/google",
      keyVariable: "GOOGLE_VERTEX_API_KEY",
      countsOver: ["gemini", "anthropic"],
      otherHosts: /^([a-z\d-]+-aiplatform|aiplatform\.[a-z\d-]+\.rep)\.googleapis\.com$/,
      quirks: { allowedTools: true, providerTools: "vertex" }
    },
    // `Bedrock.layer` puts the caller's region into the URL.
    bedrock: {
      protocols: ["bedrock"],
      baseUrl: "https://bedrock-runtime.us-east-1.amazonaws.com",
      keyVariable: "AWS_BEARER_TOKEN_BEDROCK",
      countsOver: ["bedrock"],
      otherHosts:
        /^(vpce-[\w-]+\.)?bedrock-runtime(-fips)?\.[a-z]{2,4}(-[a-z]+)+-\d+\.((vpce\.)?amazonaws\.com(\.cn)?|api\.aws)$/
    },
    xai: {
      protocols: ["openai-responses", "openai-chat"],
      baseUrl: "https://api.x.ai/v1",
      keyVariable: "XAI_API_KEY",
      quirks: {
        laterSystem: true,
        providerTools: "xai",
        statesBill: true,
        noReasoningSummary: true,
        encryptedReasoningOnRequest: true,
        refusedSettings: ["presencePenalty", "frequencyPenalty", "stopSequences"]
      },
      embeddings: false
    },
    openrouter: {
      protocols: ["openai-chat", "openai-responses"],
      baseUrl: "https://openrouter.ai/api/v1",
      keyVariable: "OPENROUTER_API_KEY",
      quirks: { documents: "fileOrUrl", providerTools: "openrouter", statesBill: true },
      // What the strictest of the providers behind it takes.
      embeddings: { limits: { texts: 96, tokens: 100_000 } }
    },
    deepseek: {
      protocols: ["openai-chat", "openai-responses"],
      baseUrl: "https://api.deepseek.com",
      keyVariable: "DEEPSEEK_API_KEY",
      capabilities: { supportsJsonSchemaOutput: false },
      quirks: { laterSystem: true, reasoningContentRequired: true },
      embeddings: false
    },
    groq: {
      protocols: chat,
      baseUrl: "https://api.groq.com/openai/v1",
      keyVariable: "GROQ_API_KEY",
      capabilities: { supportsJsonOutputWithTools: false },
      quirks: {
        refusedSettings: ["topK", "logitBias", "presencePenalty", "frequencyPenalty"],
        refusedFields: ["prompt_cache_key"]
      },
      embeddings: false
    },
    mistral: {
      protocols: chat,
      baseUrl: "https://api.mistral.ai/v1",
      keyVariable: "MISTRAL_API_KEY",
      capabilities: { supportsJsonOutputWithTools: false },
      quirks: {
        toolCallId: /^[a-zA-Z0-9]{9}$/,
        seedField: "random_seed",
        noStreamOptions: true,
        assistantAfterResults: true,
        documents: "documentUrl",
        refusedFields: ["name", "user"],
        refusedSettings: ["topK", "logitBias"]
      },
      embeddings: { limits: { texts: 128, tokens: 16_384 }, dimensionsField: "output_dimension" }
    },
    together: {
      protocols: chat,
      baseUrl: "https://api.together.ai/v1",
      keyVariable: "TOGETHER_API_KEY",
      capabilities: { supportsJsonOutputWithTools: false },
      embeddings: { dimensionsField: null }
    },
    cerebras: {
      protocols: chat,
      baseUrl: "https://api.cerebras.ai/v1",
      keyVariable: "CEREBRAS_API_KEY",
      capabilities: { supportsJsonOutputWithTools: false },
      quirks: { refusedSettings: ["topK"] },
      embeddings: false
    },
    "llama.cpp": {
      protocols: allThree,
      baseUrl: "http://127.0.0.1:8080/v1",
      countsOver: ["anthropic"],
      capabilities: GRAMMAR,
      quirks: { noNamedTool: true },
      embeddings: { base64: true, dimensionsField: null }
    },
    ollama: {
      protocols: allThree,
      baseUrl: "http://127.0.0.1:11434/v1",
      capabilities: { ...GRAMMAR, refusedSettings: ["topK", "logitBias"] }
    },
    vllm: {
      protocols: allThree,
      baseUrl: "http://127.0.0.1:8000/v1",
      countsOver: ["anthropic"],
      capabilities: GRAMMAR,
      embeddings: { limits: { texts: 256 }, base64: true }
    },
    lmstudio: {
      protocols: allThree,
      baseUrl: "http://127.0.0.1:1234/v1",
      capabilities: { ...GRAMMAR, supportsJsonObjectOutput: false },
      quirks: { noNamedTool: true },
      embeddings: { dimensionsField: null }
    }
  })
)

/**
 * The other hosts of these two vendors are regional, but for OpenAI's global one with mutual TLS. A proxy for Vertex AI
 * has the location in its path.
 */
export const regionAt = (vendor: string, baseUrl = ""): string | undefined => {
  if (vendor !== "openai" && vendor !== "vertex") return undefined
  const location = vendor === "vertex" ? locationIn(baseUrl) : undefined
  const host = Either.getOrUndefined(parseBaseUrl(baseUrl))?.hostname.replace(/\.$/, "") ?? ""
  const isRegional = location === undefined ? vendors.get(vendor)!.otherHosts!.test(host) : location !== "global"
  return isRegional && host !== "mtls.api.openai.com" ? REGIONAL : undefined
}
