// What someone would write in place of `heddle run`: one call on one client, and its text printed.
import { historyOf } from "../workloads.js"

const [client, protocol, url] = process.argv.slice(2)
const { connect } = await import(`./${client}.js`)
console.log(await connect({ protocol, url, history: historyOf({}), raw: true }).stream())
