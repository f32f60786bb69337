import type { Endpoint } from "../../../schema/catalog/endpoints.js"
import type { Quirks } from "../../../schema/catalog/vendors.js"
import type { HeaderMap } from "../../../schema/internal/headers.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { Message } from "../../../schema/Message.js"
import type { ModelProfile, Protocol as ProtocolName } from "../../../schema/ModelProfile.js"
import type { ModelRequest, Native, ToolDefinition } from "../../../schema/ModelRequest.js"
import type { ModelSettings } from "../../../schema/ModelSettings.js"
import type * as Part from "../../../schema/Part.js"
import type { ProviderPart } from "../../../schema/request/providerParts.js"
import type {
  ProviderToolConfig,
  ProviderToolName,
  ProviderToolOptions
} from "../../../schema/request/providerTools.js"
import type { Framing } from "../../http/body.js"
import type { Reply } from "./reply/reply.js"
import type { Report } from "./request/report.js"

/** The model that a request is being shaped for. */
export interface Target {
  readonly providerName: string
  readonly modelName: string
  readonly profile: ModelProfile
  readonly quirks: Quirks
}

export interface Point {
  readonly ttl: string | undefined
  /** Where the caller put it, as in `messages[2].parts[1]`. */
  readonly position: string
}

/** A part, with the cache point that followed it. */
export type Marked<P extends Part.Part> = P & { readonly cachePoint?: Point | undefined }

export interface SystemTurn {
  readonly role: "system"
  readonly parts: ReadonlyArray<Marked<Part.Text>>
  readonly dynamic?: boolean
}

export interface UserTurn {
  readonly role: "user"
  readonly parts: ReadonlyArray<Marked<Part.Text | Part.File>>
}

export interface AssistantTurn {
  readonly role: "assistant"
  readonly parts: ReadonlyArray<
    Marked<Part.Text | Part.Thinking | Part.ToolCall | ProviderPart | Part.File | Part.Opaque>
  >
  /** The provider paused this reply, and wants it back as it came. */
  readonly paused?: boolean
}

export interface ToolTurn {
  readonly role: "tool"
  readonly parts: ReadonlyArray<Marked<Part.ToolResult>>
}

/** A message that the target accepts: never empty, with legal ids and names, and each call answered in the next turn. */
export type Turn = SystemTurn | UserTurn | AssistantTurn | ToolTurn

export type ToolChoice = "auto" | "none" | "required" | { readonly names: readonly [string, ...Array<string>] }

/** What the protocol itself has to ask for. The other output modes have become a tool or an instruction by now. */
export type NativeOutput =
  | { readonly mode: "nativeJsonObject" | "image" }
  | {
      readonly mode: "nativeJsonSchema"
      readonly name: string
      readonly description: string | undefined
      readonly schema: JsonObject
      readonly strict: boolean
    }

type WireTool = Omit<ToolDefinition, "parameters"> & { readonly parameters: JsonObject }

/** A request that has been made to fit its target, so that encoding it is only a change of format. */
export interface Prompt extends Target {
  readonly stream: boolean
  /** Everything that stands before the conversation, static before dynamic. */
  readonly system: ReadonlyArray<SystemTurn>
  readonly turns: ReadonlyArray<Turn>
  readonly tools: ReadonlyArray<WireTool>
  /** They are in `settings.extraBody` by now, in the provider's own form. */
  readonly providerTools?: ReadonlyArray<ProviderToolConfig>
  /** Whether its documents are to be cited. Claude takes that of all of them or of none. */
  readonly citesDocuments?: boolean
  readonly toolChoice: ToolChoice | undefined
  readonly output: NativeOutput | undefined
  /** Its `extraBody` holds those of all layers. */
  readonly settings: ModelSettings
  readonly context: ModelRequest["context"]
  readonly metadata: ModelRequest["metadata"]
  /** Set when `cache: "auto"` is at work. Its other points are on the parts, like the caller's. */
  readonly automaticPoints?: {
    readonly tools: Point | undefined
    /** They then keep the form that holds a point even while no slot is left for one, or the prefix would change. */
    readonly mayMarkInstructions: boolean
    /** The caller has no points of its own. */
    readonly areAll: boolean
  }
}

/** What automatic placement has to know. The defaults are Claude's. */
export interface CacheLayout {
  /** How many points of one request are written. */
  readonly slots?: number
  /** How many blocks a point searches for an earlier entry, its own included. */
  readonly lookBack?: number
  /** Points beyond the slots are allowed, and still find entries. */
  readonly keepsOldPoints?: boolean
  /** The encoder sends `automaticPoints.tools`. */
  readonly marksTools?: boolean
  /** What the protocol's own settings have decided: a point, as `true` or its lifetime, or `false` for none there. */
  readonly options?: { readonly [Place in "tools" | "instructions" | "conversation"]?: boolean | string | undefined }
}

export interface CacheRules {
  /** Rejects a point that the protocol forbids. `previous` is the part that the caller put before it. */
  readonly check?: (point: Point, previous: Part.Part | undefined, report: Report) => void
  /** A point on a part that cannot hold one moves back to one that can. */
  readonly holds: (part: Part.Part, role: Message["role"]) => boolean
  readonly layout?: (prompt: Prompt) => CacheLayout
}

/** One of the tools that a provider runs. */
export interface HostedTool {
  /** The options that it can honour. */
  readonly options?: ReadonlyArray<keyof ProviderToolOptions>
  /** Names that none of the caller's tools may have beside it. */
  readonly takesNames?: ReadonlyArray<string>
  /** It cannot stand beside the caller's tools. */
  readonly excludesFunctions?: boolean
  /** Fields that join the body as those of `extraBody` do. */
  readonly encode: (options: ProviderToolOptions) => JsonObject
}

export type HostedTools = { readonly [Name in ProviderToolName]?: HostedTool | undefined }

/** Reads one reply. A plain body and a stream go through the same code, which is why they give the same response. */
export interface Decoder {
  readonly body: (body: JsonObject) => void
  readonly frame: (frame: JsonObject) => void
  /** The stream said `[DONE]`. */
  readonly done?: () => void
  /** Called once, when a whole reply has been read. */
  readonly finish?: () => void
}

/** Brings a caller's own request into the form that a host wants. `parsed` is its body, with the model that is sent. */
export type FitNative = (native: Native, parsed: JsonObject, report: Report) => Native

/** The endpoint that counts a request's input without running the model. */
export interface Counting {
  /** From the path of a plain call. */
  readonly path: (path: string) => string
  /** From the body of a plain call. */
  readonly body: (body: JsonObject, prompt: Prompt) => JsonObject
  /** In place of the protocol's own. */
  readonly fitNative?: FitNative
  /** The reply's field that has the count. */
  readonly field: string
}

/** One wire format, as synchronous functions with no I/O. The shared client does everything else. */
export interface Protocol {
  readonly name: ProtocolName
  readonly defaultVendor: string
  /** From the path of the base URL, which has no trailing slash. It may end in a query. */
  readonly path: (basePath: string, call: Pick<Prompt, "modelName" | "stream">) => string
  /** The caller gave the whole URL and the key's header, so a vendor's row has no say in them. */
  readonly exactAddress?: boolean
  readonly fitNative?: FitNative | undefined
  readonly authHeaders: (key: string) => HeaderMap
  readonly headers?: (settings: ModelSettings) => HeaderMap
  /** Set where a stream is not made of server-sent events. */
  readonly streamFraming?: { readonly mediaType: string; readonly make: (decoder: Decoder, reply: Reply) => Framing }
  /** A plain call reads a stream to its end. */
  readonly onlyStreams?: boolean

  /** Settings that it has no field for. */
  readonly missingSettings: ReadonlyArray<keyof ModelSettings>
  /** Whether sampling settings may stand beside active thinking. */
  readonly samplesWhileThinking?: boolean
  readonly toolCallId: RegExp
  /** A tool's name has to start with a letter or an underscore. */
  readonly toolNameStartsWithLetter?: boolean
  readonly hasJsonObjectMode: boolean
  /** Whether white space alone is refused, as empty text is. */
  readonly refusesBlankText: boolean
  /** Whether a stop sequence of white space alone is refused for every model, and not for Claude alone. */
  readonly refusesBlankStops?: boolean
  /** Whether a system message may stay in the middle of the conversation. By default the encoder sees to it. */
  readonly takesLaterSystem?: (target: Target) => boolean
  /** Whether empty text goes back all the same when it carries the protocol's own data. */
  readonly replaysEmptyText?: boolean
  /** Whether the target takes the `providerData` that another model of its provider made. By default it does. */
  readonly readsDataOf?: (modelName: string, target: Target) => boolean
  /** Whether the provider holds earlier turns itself, so that a result may answer a call that is not in the history. */
  readonly continuesStoredHistory?: (settings: ModelSettings) => boolean
  /** Whether it can take back a file that a model made. */
  readonly replaysFile?: (file: Part.File) => boolean
  /** The tools that the target's provider can run for it. */
  readonly hostedTools: (target: Target) => HostedTools
  /** Whether the target can cite the caller's documents. */
  readonly citesDocuments?: (target: Target) => boolean
  readonly canForceTool?: (settings: ModelSettings) => boolean
  /** Absent when the target takes no cache points. */
  readonly cacheRules: (profile: ModelProfile) => CacheRules | undefined
  /** Brings thinking, and what depends on it, within what the target takes. */
  readonly fitThinking: (settings: ModelSettings, target: Target, report: Report, hasTools: boolean) => ModelSettings

  readonly encode: (prompt: Prompt, report: Report) => JsonObject
  /** Objects that gather unrelated settings, in which `extraBody` replaces only the keys that it gives. */
  readonly settingGroups: ReadonlyArray<string>
  /** The fields in which `extraBody` adds to what `encode` wrote, with both sides joined. `undefined` removes one. */
  readonly joinExtraBody: (encoded: JsonObject, extraBody: JsonObject, prompt: Prompt, report: Report) => JsonObject
  /** Completes and checks the body after all overrides. */
  readonly finishBody: (body: JsonObject, prompt: Prompt, report: Report) => JsonObject
  /** The fields that make a final body a plain call with the least output, if it then still reads the same cache entry. */
  readonly renewalFields?: (body: JsonObject, target: Target) => JsonObject | undefined
  readonly decoder: (reply: Reply) => Decoder
  readonly counting?: Counting
}

/** The fields of a protocol that follow from its endpoint. */
export const addressOf = ({ path, streamPath, auth }: Endpoint): Pick<Protocol, "path" | "authHeaders"> => ({
  path: (base, { modelName, stream }) =>
    stream && streamPath ? streamPath(path(base, modelName)) : path(base, modelName),
  authHeaders: (key) => ({ [auth.header]: (auth.prefix ?? "") + key })
})
