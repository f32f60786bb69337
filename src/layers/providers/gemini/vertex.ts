import type { VendorOptions } from "../shared/options.js"
import type { Protocol } from "../shared/protocol.js"
import { gemini } from "./protocol.js"

const VERTEX_URL = /aiplatform\.([\w-]+\.rep\.)?googleapis\.com|\/locations\/|\/publishers\//

export const isVertex = ({ vendor, baseUrl }: Pick<VendorOptions, "vendor" | "baseUrl">): boolean =>
  vendor === "vertex" || VERTEX_URL.test(baseUrl ?? "")

/** Vertex AI takes the service tier in a header, and refuses the Gemini API's names for it in the body. */
export const vertex: Protocol = {
  ...gemini,
  defaultVendor: "vertex",
  headers: ({ serviceTier }) =>
    serviceTier === "flex" || serviceTier === "priority" ? { "x-vertex-ai-llm-shared-request-type": serviceTier } : {},
  encode: (prompt, report) => ({ ...gemini.encode(prompt, report), serviceTier: undefined })
}
