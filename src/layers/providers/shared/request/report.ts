import type { Json } from "../../../../schema/internal/json.js"
import { MappingError } from "../../../../schema/ModelError.js"
import type { Diagnostic } from "../../../../schema/ModelResponse.js"

/** Collects what was changed on the way to the wire, and the first reason not to send at all. */
export class Report {
  readonly diagnostics: Array<Diagnostic> = []
  rejection: MappingError | undefined

  note(kind: string, message: string, data: Json): void {
    this.diagnostics.push({ kind, message, data })
  }

  reject(reason: string, message: string): void {
    this.rejection ??= new MappingError({ reason, message })
  }

  settingDropped(setting: string, why: string): void {
    this.note("settingDropped", `${setting} was left out: ${why}.`, { setting })
  }

  settingChanged(setting: string, requested: Json, selected: Json, why: string): void {
    const message = `${setting} was changed from ${JSON.stringify(requested)} to ${JSON.stringify(selected)}: ${why}.`
    this.note("settingChanged", message, { setting, requested, selected })
  }

  historyRepaired(repair: string, what: string, position = "messages"): void {
    this.note("historyRepaired", `${position}: ${what}.`, { repair, position })
  }

  cachePointDropped(reason: "unsupported" | "limit", position: string, why: string): void {
    this.note("cachePointDropped", `The cache point at ${position} was left out: ${why}.`, { reason, position })
  }
}
