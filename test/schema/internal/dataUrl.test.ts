import { expect, it } from "@effect/vitest"
import { readDataUrl } from "../../../src/schema/internal/dataUrl.js"

it.each([
  ["data:image/png;base64,AAAA", "image/png", true, "AAAA"],
  ["DATA:text/plain;charset=utf-8;BASE64,AAAA", "text/plain", true, "AAAA"],
  ["data:;base64,", "", true, ""],
  ["data:,a%20b;base64,c", "", false, "a%20b;base64,c"],
  ["data:text/base64,a", "text/base64", false, "a"]
])("takes %s apart", (url, mediaType, isBase64, payload) => {
  expect(readDataUrl(url)).toEqual({ mediaType, isBase64, payload })
})

it.each(["https://example.com/data:,a", "data:text/plain", `data:${"a".repeat(257)},a`])(
  "reads nothing in %#",
  (url) => {
    expect(readDataUrl(url)).toBeUndefined()
  }
)
