import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { VENDOR_PAGE, vendorPage } from "../../scripts/vendorTable.js"

it("docs/reference/vendors.md is what npm run vendors writes", async () =>
  expect(readFileSync(VENDOR_PAGE, "utf8")).toBe(await vendorPage()))
