import { expect, it } from "vitest"
import { ROOT } from "../../docs/pages.js"
import { run } from "../../outside/support/processes.js"
import { compiled } from "../../support/sources.js"

const asModule = (code: string) => `data:text/javascript,${encodeURIComponent(code)}`

const hidePackages = asModule(`
  export const resolve = (name, context, next) =>
    next(/^@effect\\/(cluster|workflow|sql)/.test(name) ? "a-package-that-is-not-installed" : name, context)`)

const program = `
  import { register } from "node:module"
  import { Effect, Layer } from "effect"
  register(${JSON.stringify(hidePackages)})
  const { Agent, DurableAgent, TestModel } = await import(${JSON.stringify(compiled("index.js"))})
  const agent = Agent.make({ name: "plain" })
  const ask = Effect.map(DurableAgent.run(agent, "Hi", { key: "k" }), ({ output }) => output)
  for (const layer of [
    Layer.provide(DurableAgent.layerMemory({ agents: [agent] }), TestModel.withText("Hello")),
    DurableAgent.layerClient({ url: "postgres://127.0.0.1:1/unused" })
  ]) console.log(String(await Effect.runPromise(Effect.merge(Effect.provide(ask, layer)))))`

it("without the optional packages heddle loads, runs work in memory, and PostgreSQL's layers say what to install", async () => {
  const printed = await run(ROOT, process.execPath, "--input-type=module", "--eval", program)
  expect(printed).toMatch(
    /^Hello\nSetupError: .*npm install @effect\/cluster@\S+ @effect\/workflow@\S+ @effect\/sql-pg@/
  )
})
