import { format, resolveConfig } from "prettier"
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

const addressRow = ([name, vendor]: readonly [string, Vendor]): ReadonlyArray<string> => [
  code(name),
  vendor.protocols.join(", "),
  code(vendor.keyVariable),
  code(vendor.baseUrl ?? `$${vendor.baseUrlVariable}`)
]

const featureRows = ([name, { protocols }]: readonly [string, Vendor]): ReadonlyArray<
  ReadonlyArray<string | number>
> => {
  const offerings = embeddedSnapshot.offerings.filter(({ provider }) => provider === name)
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

A model's id is \`VENDOR/MODEL\`, for [\`Provider.layer\`](../guides/providers.md) and \`heddle run -m\`. A vendor's first protocol is
its usual one. On Azure the model is the name of your deployment. For any other server, [add a provider](../contributing/architecture.md).

${table(["Vendor", "Protocols", "Key", "Base URL"], [...vendors].map(addressRow))}

## Features

How many of each vendor's models in the [catalog](catalog.md) are known to have a feature. \`?\` is not known of any: heddle
then sends what you ask for. All stream. Local servers have no rows, since you choose their models.

${table(["Vendor", "Models", "Priced", ...Object.keys(FEATURES)], [...vendors].flatMap(featureRows))}
`
  return format(page, { ...(await resolveConfig(VENDOR_PAGE)), parser: "markdown" })
}
