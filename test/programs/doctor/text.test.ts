import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Cost, Doctor } from "../../../src/index.js"
import { formatSummary } from "../../../src/programs/doctor/text.js"
import { pathOf } from "../../formats/samples.js"

it.effect.each([
  ["0.5", "The cache saved $0.5000."],
  ["-0.5", "Writing the cache added $0.5000."]
] as const)("a saving of %s reads: %s", ([saved, sentence]) =>
  Effect.map(Doctor.diagnoseFile(pathOf("v1/audit-digests.jsonl")), (report) =>
    expect(formatSummary({ ...report, cost: { ...Cost.sum([]), total: "2", saved } })).toContain(
      `They cost $2.00. ${sentence}`
    )
  )
)
