import * as Schema from "effect/Schema"
import { Boolean as Flag, optional, Union } from "effect/Schema"
import * as ProviderTool from "../../schema/ProviderTool.js"
import { WebFetch, WebSearch } from "../../schema/request/providerTools.js"

/** Each is `true`, or a block of its options. */
export const ProviderTools = Schema.Struct({
  webSearch: optional(Union(Flag, WebSearch.omit("type"))),
  webFetch: optional(Union(Flag, WebFetch.omit("type"))),
  codeExecution: optional(Flag)
})

export const toProviderTools = ({
  webSearch,
  webFetch,
  codeExecution
}: typeof ProviderTools.Type): ReadonlyArray<ProviderTool.ProviderTool> => [
  ...(webSearch ? [ProviderTool.webSearch(webSearch === true ? {} : webSearch)] : []),
  ...(webFetch ? [ProviderTool.webFetch(webFetch === true ? {} : webFetch)] : []),
  ...(codeExecution ? [ProviderTool.codeExecution()] : [])
]
