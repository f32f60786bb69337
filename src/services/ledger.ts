import * as Context from "effect/Context"
import type { Spend } from "../schema/spend/spend.js"
import type { CallbackResult } from "./internal/callbacks.js"

/** Hears of every attempt. It is optional, and may be provided around a program or to a model's layer. */
export class Ledger extends Context.Tag("heddle/Ledger")<
  Ledger,
  { readonly record: (entry: Spend) => CallbackResult }
>() {}
