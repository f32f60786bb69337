import { describe, expect, it } from "@effect/vitest"
import { isSecretName, redactJson, redactText } from "../../src/schema/redact.js"

const HIDDEN = { redacted: true }
const words = (text: string) => text.split(/\s+/)

describe("a name", () => {
  it.each(
    words(`password PASSWORD newPassword db.passwd password_confirmation password2 passphrase access_token accessToken
      Access-Token ACCESSTOKEN GITHUB_TOKEN developer_token token apiKey apikey APIKey X-Api-Key api_keys client_secret
      AWS_SECRET_ACCESS_KEY privateKey Authorization Proxy-Authorization Set-Cookie credentials auth DB_PASS`)
  )("such as %s is secret", (name) => expect(isSecretName(name)).toBe(true))

  it.each(
    words(`max_tokens maxOutputTokens budget_tokens tokens token_type tokenizer nextPageToken page_token NextToken
      eos_token prompt_cache_key idempotencyKey key public_key author secretary password_policy signature PWD bypass`)
  )("such as %s is not", (name) => expect(isSecretName(name)).toBe(false))
})

describe("text", () => {
  // § stands for the secret.
  it.each([
    ["GET https://shop.test/a?api_key=§&page=2 failed", "abc"],
    ["(GET https://shop.test/a?page=2&key=§)", "abc"],
    ["https://shop.test/a?X-Amz-Signature=§#top", "a%2Fb"],
    ["https://shop.test/a?k=§", "0123456789abcdef0123456789abcdef"],
    ["No route to postgres://§@db:5432/shop", "ann:p@ss"],
    ["POST https://hooks.slack.com/services/§ gave 404", "T0000/B0000/XXXXXXXX"],
    ["Refused Bearer §.", "abc.DEF-123"],
    ["Authorization: §\nAccept: */*", "Basic YTpi"],
    ["cookie: §\nhost: shop", "a=1; b=2"],
    ["{ 'x-api-key': '§', n: 1 }", "two words"],
    ['HTTP 200 {"access_token": "§", "expires', 'a\\"b'],
    ['body: "{\\"password\\":\\"§\\"}"', "abc"],
    ['{"password":"§', "cut sho"],
    ["DB_PASSWORD=§\nDB_HOST=db", "hunter2"],
    ["user: ann\ntoken: §", "abc"],
    ["Server=db;Password=§;Port=1", "abc"],
    ["Wrong password: §", "swordfish"],
    ["Invalid API key: §", "a1b2c3"],
    ["Command failed: shop --token § --all", "abc"],
    ["Incorrect key provided: §.", "sk-proj-a1B2c3D4e5F6"],
    ["Who is §?", `ghp_${"a".repeat(36)}`],
    ["Who is §?", `AKIA${"A".repeat(16)}`],
    ["§ has expired", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln"],
    ["Read\n§\nfrom disk", "-----BEGIN RSA PRIVATE KEY-----\nAAAA\n-----END RSA PRIVATE KEY-----"]
  ])("loses its secret and nothing else: %j", (text, secret) => {
    const hidden = text.replace("§", "[redacted]")
    expect(redactText(text.replace("§", secret))).toBe(hidden)
    expect(redactText(hidden)).toBe(hidden)
  })

  it.each([
    "ENOENT: no such file or directory, open 'nope'",
    "Invalid token: expired",
    "A bearer token is required.",
    "$.password must be a string",
    "https://shop.test/a?id=550e8400-e29b-41d4-a716-446655440000&pageToken=abc, or ann@shop.test",
    "max_tokens=100, if (token == other), risk-assessment-2026-final",
    '{ "id": 1234567890123456789, "has_password": true, "note": "caf\\u00e9", "list": ["password", "user"] }'
  ])("stays as it is: %j", (text) => expect(redactText(text)).toBe(text))

  it("that is JSON keeps its long numbers and its spacing", () =>
    expect(redactText('{ "id": 1234567890123456789, "pass\\u0077ord": 5, "secret" : {"a": ["}"]}, "n": 1.0 }')).toBe(
      '{ "id": 1234567890123456789, "pass\\u0077ord": {"redacted":true}, "secret" : {"redacted":true}, "n": 1.0 }'
    ))

  it("is searched through JSON within JSON, and left out where that goes too deep", () => {
    const nest = (value: unknown, levels: number): string =>
      JSON.stringify(levels === 0 ? value : { body: nest(value, levels - 1) })
    expect(redactText(nest({ password: "hunter2" }, 3))).toBe(nest({ password: HIDDEN }, 3))
    expect(redactText(nest({ password: "hunter2" }, 10))).not.toContain("hunter2")
  })

  it("may hold a key of millions of characters", () =>
    expect(redactText(`sk-1${"a".repeat(8_000_000)}`)).toBe("[redacted]"))

  it("may be JSON with millions of escapes", () => {
    const page = "\n".repeat(8_000_000)
    expect(redactText(JSON.stringify({ page, token: "a" })) === JSON.stringify({ page, token: HIDDEN })).toBe(true)
  })
})

it("a JSON Schema keeps its fields, unless it gives a secret's value", () => {
  const schema = (token: object) => ({ type: "object", properties: { password: { type: "string" }, token } }) as const
  expect(redactJson(schema({ default: "abc" }) as never)).toEqual(schema(HIDDEN))
  expect(redactJson({ properties: { password: { value: "abc" } } })).toEqual({ properties: { password: HIDDEN } })
})
