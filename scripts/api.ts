import { writeFileSync } from "node:fs"
import { report } from "./apiReport.js"

writeFileSync("api.txt", report)
