import type { StreamEvent } from "../../../../schema/StreamEvent.js"

/** The provider's own text, on its way to a caller that sent a native request. */
export class Relay {
  #frames = ""
  /** It waits for the final result, so that a caller sees the end of a reply only once that has been accounted for. */
  #ending = ""

  add(text: string, endsReply: boolean): void {
    if (endsReply) this.#ending += text
    else this.#frames += text
  }

  /** Frames wait for the first of heddle's own events, so that an error which comes before it can still be retried. */
  addTo(events: Array<StreamEvent>, hasBegun: boolean): void {
    if (events.length === 0 && (!hasBegun || this.#frames === "")) return
    events.push({ type: "native", text: this.#frames })
    this.#frames = ""
  }

  get rest(): string {
    return this.#frames + this.#ending
  }
}
