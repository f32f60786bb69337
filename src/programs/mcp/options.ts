import type * as Duration from "effect/Duration"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { Callback, checker, matching } from "../../schema/internal/decodeInput.js"
import { headerMapOf, HeaderValue, secret } from "../../schema/internal/headers.js"
import { PositiveDuration } from "../../schema/internal/time.js"
import type * as Part from "../../schema/Part.js"
import type { ApprovalRule } from "../agent/Toolset.js"

/** What both kinds of server take. Tools and arguments go by the server's own names here, whatever the model is shown. */
export interface Options<R = never> {
  /** Goes before each name that the model sees: `git` turns `log` into `git_log`. */
  readonly prefix?: string | undefined
  /** The tools to offer. By default, all of them. */
  readonly only?: ReadonlyArray<string> | undefined
  /** The calls that wait for a person: all, those of the listed tools, or those that a rule picks. */
  readonly needsApproval?: ApprovalRule<Part.ToolCall, R> | ReadonlyArray<string> | undefined
  /** For connecting, for listing the tools, and for each call. The default is 60 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
}

/** A server that runs as a child process. */
export interface StdioOptions<R = never> extends Options<R> {
  /** The program alone. No shell reads it. */
  readonly command: string
  /** A `Redacted` one is hidden where the server repeats it in an error. */
  readonly args?: ReadonlyArray<string | Redacted.Redacted> | undefined
  /** Besides these, the server gets only a few harmless variables, such as `PATH` and `HOME`. */
  readonly env?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
  readonly cwd?: string | undefined
}

/** A server that is reached over streamable HTTP. */
export interface HttpOptions<R = never> extends Options<R> {
  readonly url: string | URL | Redacted.Redacted
  readonly headers?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
}

/** Node refuses a null character with an error that quotes the value. */
export const Text: Schema.Schema<string> = matching(/^[^\0]*$/, "text with no null character")

export const Command: Schema.Schema<string> = matching(/^[^\0]+$/, "the name or the path of a program")

export const Prefix: Schema.Schema<string> = matching(
  /^[A-Za-z][\w-]{0,31}$/,
  "up to 32 letters, digits, _ or -, with a letter first"
)

export const ToolNames: Schema.Schema<ReadonlyArray<string>> = Schema.Array(Schema.String).annotations({
  description: "a list of tool names"
})

const URL_TEXT = "a URL that starts with http:// or https://"

export const Url: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter((url) => /^https?:\/\//i.test(url) && URL.canParse(url), { description: URL_TEXT })
)

export const environmentOf = <A>(value: Schema.Schema<A>): Schema.Schema<Readonly<Record<string, A>>> =>
  Schema.Record({ key: Schema.String, value }).pipe(
    Schema.filter((env) => Object.keys(env).every((name) => /^[^=\s\0]+$/.test(name)), {
      description: "an object whose keys are the names of variables"
    })
  )

const common = {
  prefix: optional(Prefix),
  only: optional(ToolNames),
  needsApproval: optional(Schema.Union(Schema.Boolean, ToolNames, Callback)),
  timeout: optional(PositiveDuration)
}

const SecretText = secret(Text, "text, plain or Redacted")

export const checkStdio = checker(
  Schema.Struct({
    command: Command,
    args: optional(Schema.Array(SecretText)),
    env: optional(environmentOf(SecretText)),
    cwd: optional(Command.annotations({ description: "the path of a folder" })),
    ...common
  })
)

const UrlObject = Schema.declare((url): url is URL => url instanceof URL && Schema.is(Url)(url.href))

export const checkHttp = checker(
  Schema.Struct({
    url: Schema.Union(Url, UrlObject, Schema.RedactedFromSelf(Url)).annotations({ description: URL_TEXT }),
    headers: optional(headerMapOf(secret(HeaderValue, "one line of ASCII text, plain or Redacted"))),
    ...common
  })
)
