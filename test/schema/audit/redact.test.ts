import { describe, expect, it } from "@effect/vitest"
import { FastCheck } from "effect"
import { redactJson, redactText } from "../../../src/schema/audit/redact/json.js"
import { isSecretName, redactShapes } from "../../../src/schema/audit/redact/secrets.js"
import type { Json } from "../../../src/schema/internal/json.js"

const HIDDEN = { redacted: true }
const words = (text: string) => text.split(/\s+/)

describe("a name", () => {
  it.each(
    words(`password PASSWORD newPassword db.passwd password_confirmation password2 passphrase access_token accessToken
      Access-Token ACCESSTOKEN GITHUB_TOKEN developer_token token apiKey apikey APIKey X-Api-Key api_keys client_secret
      AWS_SECRET_ACCESS_KEY privateKey Authorization Proxy-Authorization Set-Cookie credentials auth DB_PASS
      SecretString auth_key SECRET_KEY_BASE password_confirm passwordValue user[password] MYSQL_PWD`)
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
    ["(GET https://shop.test/a?page=2&key=§)", "a1b2c3d4e5f6a7b8"],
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
    ['Invalid API key "§"', "hunter2Secret"],
    ["Incorrect API key provided: §.", "hunter2Secret"],
    ["machine shop login ann password §", "hunter2Secret"],
    ["Command failed: shop --token § --all", "abc"],
    ["Incorrect key provided: §.", "sk-proj-a1B2c3D4e5F6"],
    ["Who is §?", `ghp_${"a".repeat(36)}`],
    ["Who is §?", `AKIA${"A".repeat(16)}`],
    ["§ has expired", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln"],
    ["Read\n§\nfrom disk", "-----BEGIN RSA PRIVATE KEY-----\nAAAA\n-----END RSA PRIVATE KEY-----"],
    ["§\nok", "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nAAAA\n=AA\n-----END PGP PRIVATE KEY BLOCK-----"],
    ["Read §", `-----BEGIN PRIVATE KEY-----\n${"A".repeat(64)}\nAAA`],
    ["https://shop.test/back?code=§&state=1", "4f9a0c1d2e3b4a5c6d7e"],
    ["postgres://§@db/shop", "ann:a/b"],
    ["postgres://§@db/shop", "ann:a#b@c"],
    ["<user>ann</user><password>§</password>", "two words"],
    ["<Credentials><SecretAccessKey>§</SecretAccessKey></Credentials>", "a/b+c"],
    ['<wsse:Password Type="text">§</wsse:Password>', "<![CDATA[a<b]]>"],
    ["<body><![CDATA[<password>§</password>]]></body>", "abc"],
    ["Ran with password=§ today", 'ab"cd'],
    ['<add key="DbPassword" value="§"/>', "abc"],
    ["env:\n  - name: DB_PASSWORD\n    value: §\n  - name: HOST\n    value: db", "two words"],
    ["[{'name': 'Authorization', 'value': '§'}]", "Basic YTpi"],
    ["[('accept', '*/*'), ('x-api-key', '§')]", "abc"],
    ["Server=db;Uid=sa;Pwd=§;", "abc"],
    ["Server=db;Pwd=§;Port=1", "{a;b=c}"],
    ["user=ann&pass=§", "abc"],
    ["user[name]=ann&user[password]=§&go=1", "abc"],
    ["a=1&user%5Bpassword%5D=§", "abc"],
    ['  db_password            = "§"', "abc"],
    ['password := "§"', "abc"],
    ['const password: string = "§"', "abc"],
    ['api_key: str | None = "§"', "abc"],
    ['var password string = "§"', "abc"],
    ["const token = `§`", "a b"],
    ["{'password': b'§'}", "abc"],
    ['os.environ["API_KEY"] = "§"', "abc"],
    ["mysql --password '§' shop", "two words"],
    ["CREATE USER ann WITH PASSWORD '§';", "abc"],
    ["curl -s -u ann:§ https://shop.test", "a&b"],
    ["curl --user 'ann:§' https://shop.test", "two words"],
    ["**Password:** §", "abc"],
    ["DB_PASSWORD=§\nDB_HOST=db", "ab&c=d e"],
    ["export DB_PASSWORD=§\nls", "{abc"],
    ["DB_PASSWORD=§\nDB_HOST=db", "(abc"],
    ['DB_PASSWORD="§"\nDB_HOST=db', "two\nlines"],
    ["spring.datasource.password=§", "a;b c"],
    ["docker run -e DB_PASSWORD=§ shop", "ab&cd;e(f"],
    ['docker run -e "DB_PASSWORD=§" shop', "two words"],
    ["password: §\nuser: ann", "correct horse battery"],
    ["password: §\nuser: ann", "'it''s mine'"],
    ["12:00 INFO password: §, user: ann", "correct horse battery"],
    ["Cookie: §\nHost: shop", 'a="x"; sid=abc'],
    ["Sent Cookie: §", 'a="x"; sid=abc'],
    ["curl -H 'Cookie: §' https://shop.test", 'a="x"; sid=abc'],
    ["db:\n  password: §\n  user: ann", "|\n    one\n\n    two"],
    ["- secret: §\n  user: ann", ">-\n    one"],
    ["api_keys:§\nuser: ann", "\n- one\n- two"],
    ["Got { credentials: §, n: 1 }", "{ id: 'a}', key: 'b' }"],
    ['Cut: {"api_keys": §, "next', '["a", "b"]'],
    ['Cut: {"password":\n "§", "next', "abc"]
  ])("loses its secret and nothing else: %j", (text, secret) => {
    const hidden = text.replace("§", "[redacted]")
    expect(redactText(text.replace("§", secret))).toBe(hidden)
    expect(redactText(hidden)).toBe(hidden)
  })

  it.each([
    "ENOENT: no such file or directory, open 'nope'",
    "Invalid token: expired",
    "A bearer token is required.",
    "InvalidToken: The session has expired. Sign in again.",
    "MissingPassword: Ask the user for it.",
    "auth: no such user",
    "Failed to reset password: user not found",
    "cat: /run/secrets/db_password: No such file or directory",
    "oauth2: cannot fetch token: 401 Unauthorized",
    "The option --token is required",
    "Usage: login <user> <password>",
    'input("Password: ")',
    "Give a recipe for this cookie: oatmeal raisin",
    "GET https://shop.test/a?code=404&key=PROJ-1 failed",
    "http://localhost:3000/@scope/name and http://[::1]:80/?to=ann@shop.test",
    "PWD=/home/ann\nHOME=/home/ann",
    "pass: 12, fail: 0\n--- PASS: TestLogin (0.00s)",
    "docker run -u 1000:1000 shop",
    "A key starts with -----BEGIN PRIVATE KEY----- and this one does not.",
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

  it.each([
    ['Result: {"api_keys":§} in 3 ms', '["a","b"]'],
    ['{"credentials":§}\n{"a":1}\n{"token":§}', '{"value":"a"}'],
    ['HTTP 200\n\n[{"value": §, "name": "DB_PASSWORD"}]', '"a"'],
    ['{"a":§,"a":1}', '"password=a"']
  ])("loses the secrets of the JSON in it: %j", (text, secret) =>
    expect(redactText(text.replaceAll("§", secret))).toBe(text.replaceAll("§", JSON.stringify(HIDDEN)))
  )

  it("is the same after a second redaction", () => {
    const pieces = [
      ...words(`password token Cookie value name --secret pass a 1 = : := " ' \\ { } [ ] , ; & ? @ / ://a: | - curl -u
        <secret> </secret> Bearer [redacted] sk-a1b2c3d4e5f6 {"token": "a"}`),
      ...[" ", " ", "\n", "\n  "]
    ]
    const texts = FastCheck.array(FastCheck.constantFrom(...pieces), { maxLength: 24, size: "max" })
    for (const text of FastCheck.sample(texts, { numRuns: 5000, seed: 1 })) {
      for (const redact of [redactText, redactShapes]) expect(redact(redact(text.join("")))).toBe(redact(text.join("")))
    }
  })

  // Work that grew with the square of the length would take minutes.
  it.each([" token={", '{"a"}', "<secret>", "://a:", "-----BEGIN PRIVATE KEY-----", "token:\n", ' pass="1', " ", "\\"])(
    "may repeat %j for a long time",
    (piece) => expect(redactText(`a token=a${piece.repeat(50_000)} ${piece.repeat(50_000)}`)).toMatch(/^a token=/)
  )

  it("may hold a key of millions of characters", () =>
    expect(redactText(`sk-1${"a".repeat(8_000_000)}`)).toBe("[redacted]"))

  it("may be JSON with millions of escapes", () => {
    const page = "\n".repeat(8_000_000)
    expect(redactText(JSON.stringify({ page, token: "a" })) === JSON.stringify({ page, token: HIDDEN })).toBe(true)
  })
})

describe("JSON", () => {
  it.each<(secret: Json) => Json>([
    (value) => ({
      headers: [
        { name: "Authorization", value },
        { name: "Accept", value: "*/*" }
      ]
    }),
    (value) => ({ value, type: "text", key: "DB_PASSWORD" }),
    (value) => ({ ParameterKey: "DbPassword", ParameterValue: value }),
    (value) => [
      ["x-api-key", value],
      ["accept", "*/*"]
    ],
    (value) => ({ args: ["--password", value, "--all"] }),
    (value) => ({ user: "ann", pwd: value, pass: value })
  ])("loses a value that is named beside it, as data and as text: %#", (around) => {
    expect(redactJson(around("abc"))).toEqual(around(HIDDEN))
    expect(redactJson(around(HIDDEN))).toEqual(around(HIDDEN))
    expect(redactText(JSON.stringify(around("abc"), null, 1)).replace(/\s/g, "")).toBe(JSON.stringify(around(HIDDEN)))
  })

  it("keeps a directory, a count of tests and a list of names", () => {
    const value = { PWD: "/home/ann", pass: 12, required: ["password", "user"], name: "city", value: "Oslo" }
    expect(redactJson(value)).toEqual(value)
  })
})

it("a JSON Schema keeps its fields, unless it gives a secret's value", () => {
  const schema = (token: object) => ({ type: "object", properties: { password: { type: "string" }, token } }) as const
  expect(redactJson(schema({ default: "abc" }) as never)).toEqual(schema(HIDDEN))
  expect(redactJson({ properties: { password: { value: "abc" } } })).toEqual({ properties: { password: HIDDEN } })
})
