import { anyOf, type Complaint, isNamed, openingOf } from "./complaint.js"

/** These come as 400s, 403s and 429s, but neither another request nor a short wait pays the bill. */
const NAMES = [
  // OpenAI.
  "insufficient_quota",
  "credit_balance_exhausted",
  "billing_hard_limit_reached",
  "billing_not_active",
  "organization_spend_limit_exceeded",
  "organization_usage_limit_exceeded",
  "project_spend_limit_exceeded",
  // A ChatGPT plan.
  "usage_limit_reached",
  "usage_not_included",
  // Anthropic, Google and Groq.
  "enforced_spend_limit_reached",
  "contract_spend_limit_reached",
  "BILLING_DISABLED",
  "blocked_api_access"
]

const WORDINGS = anyOf(
  // Anthropic.
  "your credit balance is too low",
  "you have reached your specified (\\w+ )?API usage limits",
  // Gemini.
  "your prepayment credits are depleted",
  "your [\\w ]{1,20} has exceeded its (monthly )?spending cap",
  // Bedrock, xAI, OpenRouter and Fireworks.
  "model access is denied due to INVALID_PAYMENT_INSTRUMENT",
  "your team (\\S+ )?has either used all available credits",
  "your (newly created )?team doesn.t have any credits",
  "key limit exceeded",
  "account \\S+ is suspended, possibly due to reaching",
  // DeepSeek and Z.ai.
  "insufficient balance"
)

/** Only where a message begins, or one that a proxy passes on: further in, it may be an echo of the prompt. */
const OUT_OF_FUNDS = new RegExp(
  `^(|Provider returned error: |[\\w.: -]*\\{.{0,80}"message": ?")(${WORDINGS.source})`,
  "i"
)

export const isOutOfFunds = (complaint: Complaint): boolean =>
  isNamed(complaint, NAMES) || OUT_OF_FUNDS.test(openingOf(complaint))
