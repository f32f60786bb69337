import { isPresent } from "../../../../schema/internal/wire.js"
import type { Protocol } from "../protocol.js"
import { hasExtraTools } from "./extraBody.js"
import type { Prepared } from "./prepare.js"

const FIELDS = ["mcp_servers", "web_search_options", "plugins", "cachedContent"]

/** Whether the provider adds input of its own to the request, or charges fees for it. */
export const hasHiddenInput = (protocol: Protocol, { body, prompt, native }: Prepared): boolean =>
  native?.hasHiddenInput === true ||
  protocol.continuesStoredHistory?.(prompt.settings) === true ||
  hasExtraTools(prompt.settings) ||
  FIELDS.some((field) => isPresent(body[field]))
