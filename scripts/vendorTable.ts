import { format } from "oxfmt"
import style from "../.oxfmtrc.json" with { type: "json" }
import { embeddedSnapshot } from "../src/schema/catalog/embedded.js"
import { resolveProfile } from "../src/schema/catalog/lookup.js"
import { type Vendor, vendors } from "../src/schema/catalog/vendors.js"
import type { ModelProfile } from "../src/schema/ModelProfile.js"

export const VENDOR_PAGE = new URL("../docs/reference/vendors.md", import.meta.url)

const FEATURES: Record<string, (profile: ModelProfile) => boolean | undefined> = {
  Tools: (profile) => profile.supportsTools,
  "Images in": (profile) => profile.supportsImageInput,
  "Images out": (profile) => profile.supportsImageOutput,
  Thinking: (profile) => profile.supportsThinking,
  "Native schemas": (profile) => profile.supportsJsonSchemaOutput,
  "Prompt cache": (profile) => profile.promptCache
}

const table = (head: ReadonlyArray<string>, rows: ReadonlyArray<ReadonlyArray<string | number>>): string =>
  [head, head.map(() => "-"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n")

const code = (text: string | undefined): string => (text === undefined ? "" : `\`${text}\``)

const offeringsOf = (name: string) => embeddedSnapshot.offerings.filter(({ provider }) => provider === name)

const addressRow = ([name, vendor]: readonly [string, Vendor]): ReadonlyArray<string> => [
  code(name),
  [...new Set([...vendor.protocols, ...offeringsOf(name).flatMap(({ protocol }) => protocol ?? [])])].join(", "),
  vendor.countsOver === undefined ? "no" : "yes",
  code(vendor.keyVariable),
  code(vendor.baseUrl ?? `$${vendor.baseUrlVariable}`)
]

const featureRows = ([name, { protocols }]: readonly [string, Vendor]): ReadonlyArray<
  ReadonlyArray<string | number>
> => {
  const offerings = offeringsOf(name)
  const profiles = offerings.map(({ providerModel: modelName, protocol = protocols[0] }) =>
    resolveProfile(embeddedSnapshot, { providerName: name, modelName, protocol })
  )
  const counts = Object.values(FEATURES).map((has) =>
    profiles.some((profile) => has(profile) !== undefined) ? profiles.filter(has).length : "?"
  )
  const priced = offerings.filter(({ prices }) => prices !== undefined).length
  return offerings.length === 0 ? [] : [[code(name), offerings.length, priced, ...counts]]
}

export const vendorPage = async (): Promise<string> => {
  const page = `<!-- Written by npm run vendors. -->

# Vendors

This page lists the vendors that heddle has built-in support for. To use one, pass a model id of the form
\`VENDOR/MODEL\` to [\`Provider.layer\`](../guides/providers.md) or to \`heddle run -m\`, and set the vendor's key variable.

\`\`\`sh
heddle run -m groq/openai/gpt-oss-120b "Hello"   # reads GROQ_API_KEY
\`\`\`

The first protocol listed for a vendor is its default. On Azure, \`MODEL\` is the name of your deployment.
[Claude on Vertex](../guides/providers.md#claude-on-google-cloud) takes a project and an access token in place of a key.
For a server that is not listed, pass a [\`baseUrl\` and a \`protocol\`](../guides/providers.md#options), or
[add a provider](../contributing/architecture.md#add-a-provider).

${table(["Vendor", "Protocols", "Counts tokens", "Key variable", "Base URL"], [...vendors].map(addressRow))}

## Features

The table shows how many of each vendor's chat models in the [catalog](catalog.md) are known to support a feature. A \`?\` means
that the catalog has no information about that feature for any of the vendor's models. In that case, heddle sends what you
ask for.

All vendors support streaming. Local servers are not listed, because you choose which models they run.

${table(["Vendor", "Models", "Priced", ...Object.keys(FEATURES)], [...vendors].flatMap(featureRows))}
`
  return (await format("vendors.md", page, { printWidth: style.printWidth })).code
}
