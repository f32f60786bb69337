import { assert, it } from "@effect/vitest"
import { Ajv } from "ajv"
import formats from "ajv-formats"
import { Ajv2019 } from "ajv/dist/2019.js"
import { Ajv2020 } from "ajv/dist/2020.js"
import { makeValidator } from "../../../../src/schema/jsonSchema/validator/validator.js"
import { makeRandom } from "./random.js"

// Ajv departs from the standard on these, so validator.test.ts has their cases.
const NO_ORACLE = ["unevaluatedProperties", "unevaluatedItems", "contains"]

it.each([
  { $schema: "http://json-schema.org/draft-07/schema#", Oracle: Ajv, without: [] },
  { $schema: "https://json-schema.org/draft/2019-09/schema", Oracle: Ajv2019, without: [] },
  { $schema: "https://json-schema.org/draft/2020-12/schema", Oracle: Ajv2020, without: ["additionalItems"] }
])("random schemas of $Oracle.name accept the values that Ajv accepts", ({ $schema, Oracle, without }) => {
  const random = makeRandom(1, [...NO_ORACLE, ...without])
  const options = { strict: false, logger: false, validateSchema: false, allErrors: true } as const
  const ajv = formats.default(new Oracle({ ...options, code: { optimize: false } }))
  // Its tracking of evaluated keys, which no schema here needs, throws on some of them.
  ajv.opts.unevaluated = false
  const counts = { valid: 0, invalid: 0 }
  for (let round = 0; round < 150; round++) {
    const schema = { $schema, ...random.schema() }
    const [validate, oracle] = [makeValidator(schema), ajv.compile(schema)]
    for (let at = 0; at < 40; at++) {
      const value = random.value()
      const valid = validate(value, 1).length === 0
      if (valid !== oracle(value)) assert.fail(`${valid} for ${JSON.stringify({ schema, value })}`)
      counts[valid ? "valid" : "invalid"]++
    }
  }
  assert.isAbove(Math.min(counts.valid, counts.invalid), 1500)
})
