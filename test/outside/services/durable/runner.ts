// A runner as an application would write it, logging all that it can.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as DurableAgent from "../../../../src/programs/durable/DurableAgent.js"
import { modelAt, shopAgent } from "./agent.js"

const { origin, ...options } = JSON.parse(process.argv[2]!) as { origin: string; url: string }

DurableAgent.layerRunner({ ...options, agents: [shopAgent(origin)] }).pipe(
  Layer.provide(modelAt(origin)),
  Layer.launch,
  Logger.withMinimumLogLevel(LogLevel.All),
  NodeRuntime.runMain
)
