/** Its optional fields and its map make the strict dialects rewrite it, and so restore the reply. */
export const forecast = {
  type: "object",
  properties: {
    city: { type: "string", minLength: 1, pattern: "^\\w+$", format: "hostname", description: "Where." },
    days: { type: "array", items: { type: "integer", minimum: 0, exclusiveMaximum: 9 }, maxItems: 7 },
    units: { enum: ["C", "F"], default: "C" },
    more: { type: "object", additionalProperties: { type: ["boolean", "null"] } }
  },
  required: ["city"]
}

export const tree = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  properties: {
    root: { $ref: "#/$defs/node" },
    pair: { type: "array", prefixItems: [{ const: 1 }, { type: "string", nullable: true }], items: false },
    both: { allOf: [{ $ref: "#/$defs/leaf" }, { properties: { size: { type: "number" } }, required: ["size"] }] },
    either: { oneOf: [{ $ref: "#" }, { not: { type: "null" } }] }
  },
  patternProperties: { "^x-": true },
  $defs: {
    node: { anyOf: [{ $ref: "#/$defs/leaf" }, { type: "array", items: { $ref: "#/$defs/node" } }] },
    leaf: { type: "object", properties: { name: { type: "string" } }, additionalProperties: false }
  }
}
