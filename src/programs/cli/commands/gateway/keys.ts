import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { existsSync } from "node:fs"
import { userInfo } from "node:os"
import { checker, matching } from "../../../../schema/internal/decodeInput.js"
import { sha256 } from "../../../../schema/internal/digest.js"
import { suggestName } from "../../../../schema/internal/nearest.js"
import { formatBudget } from "../../../gateway/access/holders.js"
import { type LiveKey, openKeyring } from "../../../gateway/access/keyring.js"
import { addKey, changedSettings, type Editor, revokeKey, rotateKey } from "../../../gateway/access/manage.js"
import { DEFAULT_SCOPES, hasExpired, KeyId, KeyName, makeSecret, Per, Scope } from "../../../gateway/config/access.js"
import { isDatabaseFile } from "../../../gateway/config/config.js"
import { Count, Instant, ModelNames } from "../../../gateway/config/fields.js"
import { rosterOf } from "../../../gateway/config/roster.js"
import { openDatabase, placeOfKeys } from "../../../gateway/database.js"
import { escapeInvisible } from "../../../shared/format.js"
import { type Command, makeCommand, textOption, type Values } from "../../command.js"
import { UsageError } from "../../failure.js"
import { columns, note, print, printJson } from "../../host.js"
import { asCommand, CONFIG_OPTION, configFile, defaultPlace, loadConfig, namedPlace } from "./setup.js"

const OPTIONS = {
  id: textOption("ID", "The key's name in reports, the log and the metrics. By default one is made up."),
  name: textOption("TEXT", "A longer name, for people."),
  team: textOption("TEAM", "One of the config's teams, whose limits then bind too."),
  budget: textOption("USD", "The most that it may spend in a period."),
  per: textOption("PERIOD", "The budget's period: day, week or month. By default month."),
  "requests-per-minute": textOption("N", "Its rate limit."),
  models: textOption("LIST", "The models that it may use, with commas, as in anthropic/*. By default all."),
  scopes: textOption("LIST", `What it may do, with commas, such as admin. By default ${DEFAULT_SCOPES.join()}.`),
  expires: textOption("TIME", "A UTC day such as 2027-01-31, or a time with its zone."),
  config: CONFIG_OPTION,
  json: { type: "boolean", description: "Print JSON." }
} as const

type Given = Values<typeof OPTIONS>

const usage = (message: string) => new UsageError({ message })

const option = <A, I>(schema: Schema.Schema<A, I>, value: unknown, name: keyof Given) =>
  checker(Schema.UndefinedOr(schema))(value, `--${name}`)

const listOf = (list: string | undefined) => list?.split(",").map((item) => item.trim())

const Dollars = matching(/^\d{1,12}(\.\d+)?$/, "US dollars, such as 50 or 0.25")

const settingsOf = (given: Given) =>
  Effect.gen(function* () {
    const [usd, per] = [yield* option(Dollars, given.budget, "budget"), yield* option(Per, given.per, "per")]
    if (per && usd === undefined) return yield* usage("--per needs --budget.")
    const rate = given["requests-per-minute"]
    return {
      id: yield* option(KeyId, given.id, "id"),
      name: yield* option(KeyName, given.name, "name"),
      team: given.team,
      budget: usd === undefined ? undefined : { usd: Number(usd), per: per ?? "month" },
      requestsPerMinute: yield* option(Count, rate && Number(rate), "requests-per-minute"),
      models: yield* option(ModelNames, listOf(given.models), "models"),
      scopes: yield* option(Schema.Array(Scope), listOf(given.scopes), "scopes"),
      expires: yield* option(Instant, given.expires, "expires")
    }
  })

/** A container may run as a user who has no name. */
const user = Effect.orElseSucceed(
  Effect.try(() => userInfo().username),
  () => String(process.getuid?.())
)

/** Stands for the hash of a key from a variable, which in this shell may be unset or hold another value. */
const UNKNOWN = "?"

const openEditor = (given: Given, { creates }: { readonly creates: boolean }) =>
  Effect.gen(function* () {
    const file = configFile(given.config)
    const config = yield* loadConfig(file)
    const keys = config.keys?.map((key, at) => ({ ...key, sha256: key.sha256 ?? `${UNKNOWN}${at}` }))
    const named = yield* namedPlace(config)
    const place = placeOfKeys(named ?? defaultPlace(file, false))
    const isFile = isDatabaseFile(place)
    const isInUse = !isFile || existsSync(place) || existsSync(named ?? defaultPlace(file, true))
    const database = creates || isInUse ? yield* openDatabase(place) : undefined
    const [keyring, roster] = [yield* openKeyring(database?.keyChanges), yield* rosterOf({ ...config, keys })]
    const editor: Editor = { keyring, roster, by: `cli:${yield* user}` }
    return { editor, where: isFile ? place : "PostgreSQL" }
  })

const printKey = ({ json }: Given, id: string, key: string) => (json ? printJson({ id, key }) : print(`${key}\n`))

const printTable = (head: ReadonlyArray<string>, rows: ReadonlyArray<ReadonlyArray<string>>) =>
  print(`${columns([head, ...rows.map((row) => row.map(escapeInvisible))]).join("\n")}\n`)

const add = (given: Given) =>
  Effect.gen(function* () {
    const settings = yield* settingsOf(given)
    const { editor, where } = yield* openEditor(given, { creates: true })
    const isFirst = editor.roster.keys.size === 0 && !editor.keyring.hasHadKeys
    const { key, secret } = yield* addKey(editor, settings)
    yield* printKey(given, key.id, secret)
    const budget = key.budget ? `, with a budget of ${formatBudget(key.budget, "usd")}` : ""
    yield* note(`Added ${key.id} to ${where}${budget}. The key is shown only this once.`)
    if (isFirst) yield* note("From now on every caller needs a key, and the dashboard one with --scopes admin.")
  })

const summaryOf = ({ key, added }: LiveKey, { keyring }: Editor, now: number) => {
  const { id, sha256: hash, active, scopes = DEFAULT_SCOPES, ...settings } = key
  const mayBeRevoked = hash.startsWith(UNKNOWN) && keyring.latest(id) !== undefined
  const status = mayBeRevoked ? "unknown" : active === false ? "disabled" : hasExpired(key, now) ? "expired" : "active"
  const source = added ? "database" : "config"
  const origin = { hash: hash.startsWith(UNKNOWN) ? undefined : hash, source, addedAt: added?.at, addedBy: added?.by }
  return { id, status, scopes, ...settings, ...origin }
}

const list = (given: Given) =>
  Effect.gen(function* () {
    const { editor, where } = yield* openEditor(given, { creates: false })
    const now = yield* Clock.currentTimeMillis
    const keys = editor.keyring.list(editor.roster).map((key) => summaryOf(key, editor, now))
    if (given.json) return yield* printJson(keys)
    if (keys.length === 0)
      return yield* note(`There is no key in the config or in ${where}. heddle keys add makes one.`)
    const rows = keys.map(({ id, name = "", team = "", scopes, budget = {}, status, addedAt, addedBy }) => {
      const limits = (["usd", "tokens"] as const).flatMap((it) => (it in budget ? formatBudget(budget, it) : []))
      const origin = addedAt ? `${addedAt.slice(0, 10)} by ${addedBy}` : "in the config"
      return [id, name === id ? "" : name, team, scopes.join(), limits.join(", "), status, origin]
    })
    yield* printTable(["Id", "Name", "Team", "Scopes", "Budget", "Status", "Added"], rows)
  })

/** Those with this id. There are two only if the config and the database conflict. */
const openKeys = (given: Given, id: string) =>
  Effect.gen(function* () {
    const { editor, where } = yield* openEditor(given, { creates: false })
    const hashes = editor.keyring.list(editor.roster).flatMap(({ key }) => (key.id === id ? key.sha256 : []))
    const hint = editor.keyring.latest(id) ? "It has been revoked." : "heddle keys list shows the ids."
    // What was given is not repeated, as it may be the key itself.
    if (hashes.length === 0) return yield* usage(`No key in the config or in ${where} has that id. ${hint}`)
    if (hashes.some((hash) => hash.startsWith(UNKNOWN)))
      return yield* usage(
        "This key comes from the gateway's environment. Change it there, or revoke it in the dashboard."
      )
    if (editor.keyring.journal === undefined)
      return yield* usage(`No gateway uses ${where}, so none would hear of it. Change this key in the config.`)
    return { editor, hashes }
  })

const revoke = (given: Given, id: string) =>
  Effect.gen(function* () {
    const { editor, hashes } = yield* openKeys(given, id)
    for (const hash of hashes) yield* revokeKey(editor, hash)
    yield* given.json ? printJson({ id, revoked: true }) : print(`Revoked ${id}.\n`)
  })

const rotate = (given: Given, id: string) =>
  Effect.gen(function* () {
    const { editor, hashes } = yield* openKeys(given, id)
    yield* printKey(given, id, (yield* rotateKey(editor, hashes[0]!)).secret)
    yield* note(`Revoked the old key of ${id}. The new one has its settings, and is shown only this once.`)
  })

const log = (given: Given) =>
  Effect.gen(function* () {
    const { editor } = yield* openEditor(given, { creates: false })
    const changes = editor.keyring.changes.map((change) => {
      const { at, by, action, key } = change
      return { at, by, action, id: key.id, changed: changedSettings(change) }
    })
    if (given.json) return yield* printJson(changes)
    const rows = changes.map(({ changed, ...it }) => [...Object.values(it), JSON.stringify(changed).slice(1, -1)])
    yield* printTable(["Time", "By", "Action", "Id", "Settings"], rows)
  })

const makeNew = (given: Given) =>
  Effect.gen(function* () {
    const key = makeSecret()
    const hash = sha256(key)
    const id = (yield* option(KeyId, given.id, "id")) ?? `key-${hash.slice(0, 6)}`
    if (given.json) return yield* printJson({ id, key, sha256: hash })
    yield* print(`${key}\n  - { id: "${id}", sha256: "${hash}" }\n`)
    yield* note("The first line is the key, which is kept nowhere. Put the second under keys: in heddle.yaml.")
  })

const ACTIONS = { add, list, revoke, rotate, log, new: makeNew }

export const keys: Command = makeCommand(
  {
    name: "keys",
    summary: "Add, list and revoke the gateway's keys.",
    argument: {
      name: "ACTION",
      arity: "repeated",
      description:
        "add, list, revoke ID, rotate ID, log (who changed what), or new (a key and its line for the config)."
    },
    options: OPTIONS,
    examples: [
      "heddle keys add --id admin --scopes admin",
      "heddle keys add --id alice --team search --budget 200 --per month",
      "heddle keys revoke alice"
    ]
  },
  (given, [action = "", ...ids]) => {
    if (!Object.hasOwn(ACTIONS, action))
      return usage(`Say what to do with keys. ${suggestName(action, Object.keys(ACTIONS))}`)
    const takesId = action === "revoke" || action === "rotate"
    const taken = ["config", "json", ...(action === "new" ? ["id"] : [])]
    const [stray] = Object.entries(given).find(([name, value]) => value && !taken.includes(name)) ?? []
    if (takesId && ids.length !== 1) return usage(`Give the id of one key: heddle keys ${action} ID`)
    if (!takesId && ids.length > 0) return usage("There are too many arguments. See heddle keys --help.")
    if (stray !== undefined && action !== "add") return usage(`--${stray} is for heddle keys add.`)
    return asCommand(ACTIONS[action as keyof typeof ACTIONS](given, ids[0]!))
  }
)
