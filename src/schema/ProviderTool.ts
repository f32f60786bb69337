import * as Predicate from "effect/Predicate"
import type { ToolDefinition } from "./ModelRequest.js"
import type { OptionsOf, ProviderToolConfig } from "./request/providerTools.js"

/** A tool that the provider runs. It goes in the `tools` of a request or an agent, beside your own. */
export interface ProviderTool extends ToolDefinition {
  readonly provider: ProviderToolConfig
}

/** A provider that cannot enforce `maxUses` or a list of domains refuses the request. `location` is only a hint. */
export type WebSearchOptions = OptionsOf<"webSearch">

/** A provider that cannot enforce one of these refuses the request. */
export type WebFetchOptions = OptionsOf<"webFetch">

const make = (provider: ProviderToolConfig): ProviderTool => ({
  name: provider.type,
  parameters: { type: "object", properties: {} },
  provider
})

/** Lets the model search the web, and cite what it finds. */
export const webSearch = (options?: WebSearchOptions): ProviderTool => make({ ...options, type: "webSearch" })

/** Lets the model read pages whose URLs are in the conversation. */
export const webFetch = (options?: WebFetchOptions): ProviderTool => make({ ...options, type: "webFetch" })

/** Lets the model run code in the provider's sandbox. */
export const codeExecution = (): ProviderTool => make({ type: "codeExecution" })

/** Lets the model look up the tools that are marked `deferred`, which stay out of its prompt until then. */
export const toolSearch = (): ProviderTool => make({ type: "toolSearch" })

/** Tells a provider's tool from one of your own. */
export const is = (tool: unknown): tool is ProviderTool =>
  Predicate.hasProperty(tool, "provider") && tool.provider !== undefined && !("run" in tool)
