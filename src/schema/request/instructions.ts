import type { ModelRequest } from "../ModelRequest.js"

/** A request's instructions in the order given, without blank ones. */
export const splitInstructions = ({
  instructions = []
}: ModelRequest): { readonly fixed: ReadonlyArray<string>; readonly dynamic: ReadonlyArray<string> } => {
  const all = (typeof instructions === "string" ? [instructions] : instructions)
    .map((item) => (typeof item === "string" ? { text: item } : item))
    .filter(({ text }) => text.trim() !== "")
  return {
    fixed: all.filter(({ dynamic }) => dynamic !== true).map(({ text }) => text),
    dynamic: all.filter(({ dynamic }) => dynamic === true).map(({ text }) => text)
  }
}
