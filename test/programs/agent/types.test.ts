// These hold when the file compiles: npm run check:types.
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import { Context, Effect, Schema, type Stream } from "effect"
import { expectTypeOf, it } from "vitest"
import {
  Agent,
  AgentCheckpoint,
  Compact,
  type ModelAdapter,
  OutputPolicy,
  type Part,
  type RunError,
  Session,
  Tool
} from "../../../src/index.js"
import { rawAnswer } from "./kit.js"

class Orders extends Context.Tag("Orders")<Orders, { readonly orders: 1 }>() {}
class Mail extends Context.Tag("Mail")<Mail, { readonly mail: 1 }>() {}
class Rules extends Context.Tag("Rules")<Rules, { readonly rules: 1 }>() {}

type Model = ModelAdapter.ModelAdapter
type Run<A, R = never> = Effect.Effect<Agent.Result<A>, RunError.RunError, Model | R>

const Trip = Schema.Struct({ day: Schema.Date, stops: Schema.Array(Schema.Struct({ by: Schema.Literal("bus") })) })
type Trip = typeof Trip.Type
const trip = OutputPolicy.typed(Trip)

const find = Tool.make({
  name: "find",
  parameters: Trip,
  run: (args) => (expectTypeOf(args).toEqualTypeOf<Trip>(), Orders)
})
const send = Tool.make({ name: "send", run: () => Effect.zipRight(Mail, Effect.fail("No.")) })
const checked = trip.pipe(
  OutputPolicy.withValidator((value) => (expectTypeOf(value).toEqualTypeOf<Trip>(), Effect.asVoid(Rules)))
)

it("the output comes from the policy", () => {
  expectTypeOf(Agent.run(Agent.make(), "?")).toEqualTypeOf<Run<string>>()
  expectTypeOf(Agent.run(Agent.make({ output: trip }), "?")).toEqualTypeOf<Run<Trip>>()
  expectTypeOf(Agent.run(Agent.make({ output: rawAnswer }), "?")).toEqualTypeOf<Run<Part.Json>>()
  expectTypeOf(Agent.run(Agent.make(), "?", { output: trip })).toEqualTypeOf<Run<Trip>>()
  expectTypeOf(Agent.run(Agent.make(), "?", { output: rawAnswer })).toEqualTypeOf<Run<Part.Json>>()
  const copy = Agent.make({ ...Agent.make({ output: trip }), tools: [find] })
  expectTypeOf(Agent.run(copy, "?")).toEqualTypeOf<Run<Trip, Orders>>()
  // @ts-expect-error A text agent passes for no other.
  Agent.make() satisfies Agent.Agent<Trip>
  expectTypeOf(Agent.run(Agent.make({ output: Trip }), "?")).toEqualTypeOf<Run<Trip>>()
})

it("what tools, validators and sinks require is in the run's type", () => {
  const agent = Agent.make({ tools: [find, send], output: checked })
  expectTypeOf(Agent.run(agent, "?")).toEqualTypeOf<Run<Trip, Orders | Mail | Rules>>()
  const saved = Agent.run(Agent.make({ tools: [find] }), "?", { output: checked, onCheckpoint: AgentCheckpoint.save })
  expectTypeOf(saved).toEqualTypeOf<Run<Trip, Orders | Rules | KeyValueStore>>()
})

it("an output function widens the output, and must suit the validators before it", () => {
  const count = { name: "count", parameters: Trip, handler: () => Effect.as(Mail, 1) }
  const agent = Agent.make({ output: trip.pipe(OutputPolicy.withFunction(count)) })
  expectTypeOf(Agent.run(agent, "?")).toEqualTypeOf<Run<Trip | number, Mail>>()
  // @ts-expect-error The validator takes no number.
  OutputPolicy.withFunction(checked, count)
  // @ts-expect-error Nor does it in a pipe.
  checked.pipe(OutputPolicy.withFunction(count))
})

it("a draft is a part of the JSON, not of the decoded value", () => {
  const _events = Agent.stream(Agent.make({ output: trip }), "?")
  type Draft = Extract<Stream.Stream.Success<typeof _events>, { type: "partialOutput" }>["value"]
  expectTypeOf<Draft>().toEqualTypeOf<{
    readonly day?: string
    readonly stops?: ReadonlyArray<{ readonly by?: string }>
  }>()
})

it("a session keeps the agent's types, and adds what its compaction requires", () => {
  const compact: Session.Compact<Mail> = (messages) => Effect.as(Mail, messages)
  const session = Effect.runSync(Session.make(Agent.make({ tools: [find] }), { compact }))
  expectTypeOf(session.run("?")).toEqualTypeOf<Run<string, Orders | Mail>>()
  expectTypeOf(session.run("?", { output: checked })).toEqualTypeOf<Run<Trip, Orders | Mail | Rules>>()
})

it("a tool's arguments come from its schema alone", () => {
  // @ts-expect-error Nothing would give it a day.
  Tool.make({ name: "plan", run: ({ day }: Trip) => Effect.succeed(day) })
  // @ts-expect-error Nor here.
  Agent.asTool(Agent.make(), { name: "plan", prompt: ({ day }: Trip) => String(day) })
  expectTypeOf(Agent.make({ compact: Compact.summarise() })).toEqualTypeOf<Agent.Agent<string, never, never>>()
})
