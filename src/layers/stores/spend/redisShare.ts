import { randomUUID } from "node:crypto"
import type { Reservation } from "../../../schema/spend/limit.js"
import {
  chargedTo,
  type Meter,
  NO_METER,
  periodNames,
  withoutReservation,
  withoutSpend,
  withReservation,
  withSpend
} from "../../../schema/spend/meter.js"
import { isUnpriced, type Spend } from "../../../schema/spend/spend.js"
import { addSums, keyOfTally, subtractSums, type Tally, tallyOf } from "../../../schema/spend/totals.js"
import type { Command } from "../redisConnection.js"
import { ATTEMPTS_KEPT } from "./memory.js"
import {
  type Addition,
  type Attempt,
  type Claim,
  endOfMeter,
  formatAmount,
  keepMeter,
  type Keys,
  meterAddition,
  type OpenAttempt,
  tallyAddition
} from "./redisFormat.js"

/** The days of tallies that a process can give back to a Redis that has lost them. */
const DAYS_KEPT = 32

/** A field that this process has written, and how to add it to the field that ended processes have in common. */
export interface Total extends Addition {
  readonly field: string
}

interface Day {
  /** Names its fields, so that a day that is forgotten and begun again overwrites nothing. */
  readonly writer: string
  readonly tallies: Map<string, Tally>
}

const formatAttempt = (spend: Spend): string =>
  JSON.stringify({ id: spend.id, at: spend.at, tally: tallyOf(spend) } satisfies Attempt)

/** This process's part of the store. Each change gives the commands that bring Redis up to date with it. */
export class Share {
  readonly owner: string = randomUUID()
  readonly #spent = new Map<string, Meter>()
  readonly #claimed = new Map<string, Meter>()
  readonly #open = new Map<string | undefined, Reservation>()
  readonly #days = new Map<string, Day>()
  /** Each attempt's records, the latest first. */
  readonly #attempts = new Map<string | undefined, readonly [Spend, ...Array<Spend>]>()
  readonly #oldest = this.#attempts.values()
  #forgottenUpTo = ""
  /** Keys that were given their place in an index a moment ago, and need not have it again. */
  readonly prepared: Set<string> = new Set()

  constructor(
    private readonly keys: Keys,
    private readonly now: () => number
  ) {}

  reserve(reservation: Reservation): Array<Command> {
    const { spend, amount } = reservation
    this.#open.set(spend.id, reservation)
    return [this.#writeOpen(spend), ...this.#claim(spend, (meter) => withSpend(withReservation(meter, amount), spend))]
  }

  release(id: string | undefined): Array<Command> {
    const reservation = this.#open.get(id)
    if (reservation === undefined) return []
    this.#open.delete(id)
    const { spend, amount } = reservation
    return [
      ["HDEL", this.keys.open, String(id)],
      ...this.#claim(spend, (meter) =>
        meter.inFlight === 1 ? NO_METER : withoutSpend(withoutReservation(meter, amount), spend)
      )
    ]
  }

  settle(spend: Spend): Array<Command> {
    const earlier = this.#attempts.get(spend.id) ?? []
    const [recorded] = earlier
    const commands = this.release(spend.id)
    if (recorded !== undefined) commands.push(...this.#count(recorded, subtractSums))
    commands.push(...this.#count(spend, addSums), ...this.#writeAttempt([spend, ...earlier]))
    for (const account of spend.accounts ?? []) {
      const replaced = chargedTo(account, recorded)
      this.#spent.set(account, withSpend(this.#spent.get(account) ?? NO_METER, spend, replaced))
      for (const period of periodNames(spend)) {
        if (replaced && isUnpriced(replaced)) commands.push(["HDEL", this.keys.meter(account, period), "unpriced"])
        commands.push(...this.#writeMeter(account, period))
      }
    }
    if (this.#attempts.set(spend.id, [spend, ...earlier]).size > ATTEMPTS_KEPT) {
      const [{ id, at }] = this.#oldest.next().value!
      this.#attempts.delete(id)
      if (at > this.#forgottenUpTo) this.#forgottenUpTo = at
    }
    return commands
  }

  /** Everything again, limits first. Each step gives what is true when it is taken. */
  *rewrite(): Generator<ReadonlyArray<Command>> {
    this.prepared.clear()
    for (const account of this.#spent.keys())
      yield Object.keys(this.#spent.get(account)!.periods).flatMap((period) => this.#writeMeter(account, period))
    for (const account of this.#claimed.keys()) yield [this.#writeClaim(account)]
    for (const { spend } of this.#open.values()) yield [this.#writeOpen(spend)]
    for (const { writer, tallies } of this.#days.values())
      for (const tally of tallies.values()) yield this.#writeTally(writer, tally)
    for (const records of this.#attempts.values()) yield this.#writeAttempt(records)
    const gap: Attempt = { at: this.#forgottenUpTo }
    if (gap.at !== "") yield [["ZADD", this.keys.attempts, String(Date.parse(gap.at)), JSON.stringify(gap)]]
  }

  /** Removes those of the stored attempts that this process has settled or released since. */
  dropClosed(stored: ReadonlyArray<OpenAttempt>): Array<Command> {
    return stored
      .filter(({ owner, spend }) => owner === this.owner && !this.#open.has(spend.id))
      .map(({ spend }) => ["HDEL", this.keys.open, String(spend.id)])
  }

  *totals(): Generator<Total> {
    for (const [account, { periods }] of this.#spent)
      for (const [period, { used }] of Object.entries(periods))
        yield { ...meterAddition(this.keys, account, period, used), field: this.owner }
    for (const { writer, tallies } of this.#days.values())
      for (const [key, tally] of tallies) yield { ...tallyAddition(this.keys, tally), field: writer + key }
  }

  #claim({ accounts = [] }: Spend, change: (meter: Meter) => Meter): Array<Command> {
    return accounts.map((account) => {
      this.#claimed.set(account, change(this.#claimed.get(account) ?? NO_METER))
      return this.#writeClaim(account)
    })
  }

  #count(spend: Spend, combine: typeof addSums): Array<Command> {
    const tally = tallyOf(spend)
    const day = this.#days.get(tally.day) ?? { writer: randomUUID(), tallies: new Map<string, Tally>() }
    if (this.#days.set(tally.day, day).size > DAYS_KEPT) this.#days.delete(this.#days.keys().next().value!)
    const key = keyOfTally(tally)
    // Taking a tally from itself gives the zero to start from.
    const sum = combine(day.tallies.get(key) ?? subtractSums(tally, tally), tally)
    day.tallies.set(key, sum)
    return this.#writeTally(day.writer, sum)
  }

  #prepare(key: string, ...commands: Array<Command>): Array<Command> {
    if (this.prepared.has(key)) return []
    this.prepared.add(key)
    return commands
  }

  #writeOpen(spend: Spend): Command {
    const attempt: OpenAttempt = { owner: this.owner, spend }
    return ["HSET", this.keys.open, String(spend.id), JSON.stringify(attempt)]
  }

  #writeClaim(account: string): Command {
    const claim: Claim = { owner: this.owner, ...this.#claimed.get(account)! }
    const key = this.keys.claims(account)
    return claim.inFlight === 0 ? ["HDEL", key, this.owner] : ["HSET", key, this.owner, JSON.stringify(claim)]
  }

  #writeMeter(account: string, period: string): Array<Command> {
    const total = this.#spent.get(account)!.periods[period]
    const end = endOfMeter(period)
    if (total === undefined || end <= this.now()) return []
    const key = this.keys.meter(account, period)
    const mark = total.unpriced ? ["unpriced", JSON.stringify(total.unpriced)] : []
    const write = ["HSET", key, this.owner, formatAmount(total.used), ...mark]
    return [write, ...this.#prepare(key, ...keepMeter(this.keys, key, end))]
  }

  #writeTally(writer: string, tally: Tally): Array<Command> {
    const key = this.keys.day(tally.day)
    return [
      ["HSET", key, writer + keyOfTally(tally), JSON.stringify(tally)],
      ...this.#prepare(key, ["SADD", this.keys.days, tally.day])
    ]
  }

  #writeAttempt([latest, ...earlier]: readonly [Spend, ...Array<Spend>]): Array<Command> {
    return [
      ...earlier.map((spend) => ["ZREM", this.keys.attempts, formatAttempt(spend)]),
      ["ZADD", this.keys.attempts, String(Date.parse(latest.at)), formatAttempt(latest)]
    ]
  }
}
