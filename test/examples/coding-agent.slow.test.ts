import { expect, it, vi } from "vitest"

it("the coding agent fixes the bug through its MCP server, with the edit approved", async ({ onTestFinished }) => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {})
  onTestFinished(() => log.mockRestore())
  await import("../../examples/coding-agent.js")
  expect(log.mock.calls.flat()).toEqual([
    'Approving edit_file {"path":"sum.js","from":"a - b","to":"a + b"}',
    "The function subtracted, and now it adds. The tests pass.",
    expect.stringMatching(/^4 steps cost \$0\.\d+\.$/)
  ])
})
