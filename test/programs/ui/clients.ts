import {
  AbstractChat,
  type ChatInit,
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage
} from "ai"

class Chat extends AbstractChat<UIMessage> {
  /** Answers the approvals that wait, in order, and waits for the response that the last answer sets off. */
  async answer(...answers: ReadonlyArray<boolean | string>): Promise<void> {
    const finished = new Promise<void>((resolve) => (this.onEnd = resolve))
    for (const [at, id] of this.approvalIds.slice(0, answers.length).entries()) {
      const answer = answers[at]!
      await this.addToolApprovalResponse(
        typeof answer === "string" ? { id, approved: false, reason: answer } : { id, approved: answer }
      )
    }
    await finished
  }

  onEnd = (): void => {}

  get calls() {
    return this.messages.flatMap(({ parts }) => parts.filter(isToolUIPart))
  }

  get approvalIds() {
    return this.calls.flatMap((part) => (part.state === "approval-requested" ? part.approval.id : []))
  }

  get texts() {
    return this.messages.flatMap(({ parts }) => parts.flatMap((part) => (part.type === "text" ? part.text : [])))
  }
}

/** The AI SDK's own client, without React. */
export const aiSdkChat = (api: string, user = "ada", { messages = [], ...init }: ChatInit<UIMessage> = {}): Chat => {
  const chat: Chat = new Chat({
    id: "chat",
    transport: new DefaultChatTransport({ api, headers: { authorization: user } }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onFinish: () => chat.onEnd(),
    ...init,
    state: {
      status: "ready",
      error: undefined,
      messages,
      pushMessage(message) {
        this.messages = [...this.messages, structuredClone(message)]
      },
      popMessage() {
        this.messages = this.messages.slice(0, -1)
      },
      replaceMessage(at, message) {
        this.messages = this.messages.with(at, structuredClone(message))
      },
      snapshot: (value) => structuredClone(value)
    }
  })
  return chat
}
