import assert from "node:assert/strict"
import { deltasOf, historyOf, WORKLOADS } from "../workloads.js"

/**
 * A client's `connect` gives `stream`, `request` and `toolCall`. Each makes one call with `history`, and gives the text of
 * the reply or of the call's arguments.
 */
export const prepare = async ({ client, workload: name, origin, ...options }) => {
  const workload = WORKLOADS[name]
  const expected = deltasOf(workload).join("")
  const { connect } = await import(`../${client}.js`)
  const connection = await connect({ url: `${origin}/${name}`, history: historyOf(workload), ...options })
  const call = async () => assert.ok((await connection[workload.method]()) === expected, `${client} got another text.`)
  return async () => {
    if (workload.pace === "hold") await Promise.all(Array.from({ length: workload.calls }, call))
    else for (let done = 0; done < workload.calls; done++) await call()
  }
}
