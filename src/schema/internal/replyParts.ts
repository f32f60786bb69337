import * as Part from "../Part.js"

/** The parts that a model can write. */
export const REPLY_PARTS = [
  Part.Text,
  Part.Thinking,
  Part.ToolCall,
  Part.InvalidToolCall,
  Part.ProviderToolCall,
  Part.ProviderToolResult,
  Part.File,
  Part.Opaque
] as const
