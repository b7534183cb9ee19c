/** Everything that a stream has yet to send, or to see confirmed. */

import type { MessageInitShape } from "@bufbuild/protobuf";
import {
  type AttachSchema,
  type ListenRequestSchema,
  OperationKind,
  type Outcome,
} from "./gen/compass/v1/delivery_pb.js";

export type Attach = MessageInitShape<typeof AttachSchema>;

export interface Operation {
  kind: OperationKind;
  slots: [number];
  messageIds: string[];
  turnIds?: [string];
  leaseSeconds?: number;
  failed?: boolean;
  reason?: string;
  interrupted?: boolean;
  cancelled?: boolean;
}

interface Queued {
  operation: Operation & { id: bigint };
  onOutcome: ((outcome: Outcome) => void) | undefined;
}

// The server takes 10,000 ids in an operation, and 4 MiB in a frame.
const MOST_IDS = 4_000;
const MOST_ATTACHES = 1_000;
const FULL_FRAME_IDS = 20_000;

export class SendQueue {
  #received = 0n;
  #attaches: (() => Attach)[] = [];
  #detaches: number[] = [];
  #lastId = 0n;
  #unsent: Queued[] = [];
  #unconfirmed = new Map<bigint, Queued>();
  #hasWork = false;
  #wake = () => {};

  get isFlushed(): boolean {
    return this.#unconfirmed.size === 0;
  }

  /** With 0 it sends an empty frame, since a proxy may time each direction on its own. */
  confirmReceipt(frame: bigint): void {
    this.#received = frame || this.#received;
    this.#send();
  }

  attach(request: () => Attach): void {
    this.#attaches.push(request);
    this.#send();
  }

  detach(slot: number): void {
    this.#detaches.push(slot);
    this.#send();
  }

  submit(given: Operation, onOutcome?: (outcome: Outcome) => void): void {
    const messageIds = [...given.messageIds];
    const isAck = given.kind === OperationKind.ACK || given.kind === OperationKind.END_TURN;
    while (isAck && messageIds.length > MOST_IDS) {
      const some = messageIds.splice(0, MOST_IDS);
      this.submit({ kind: OperationKind.ACK, slots: given.slots, messageIds: some });
    }
    const queued = { operation: { ...given, messageIds, id: ++this.#lastId }, onOutcome };
    this.#unconfirmed.set(this.#lastId, queued);
    this.#unsent.push(queued);
    this.#send();
  }

  confirm(outcome: Outcome): void {
    const queued = this.#unconfirmed.get(outcome.id);
    this.#unconfirmed.delete(outcome.id);
    queued?.onOutcome?.(outcome);
  }

  /** Prepare for a new stream: attach everybody, then repeat what was not confirmed. */
  restart(attaches: (() => Attach)[]): void {
    this.#received = 0n;
    this.#attaches = attaches;
    this.#detaches = [];
    if (!attaches.length) this.#unconfirmed.clear();
    this.#unsent = [...this.#unconfirmed.values()];
    this.#hasWork = true;
  }

  /** The frames of one stream. */
  async *frames(over: AbortSignal): AsyncIterable<MessageInitShape<typeof ListenRequestSchema>> {
    while (!over.aborted) {
      if (!this.#hasWork) {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
        // So that all that one frame of the server's has caused goes together.
        await new Promise(setImmediate);
        continue;
      }
      const attaches = this.#attaches.splice(0, MOST_ATTACHES).map((each) => each());
      let count = 0;
      for (let ids = 0; !this.#attaches.length && ids < FULL_FRAME_IDS; count++) {
        const next = this.#unsent[count];
        if (!next) break;
        ids += 5 + next.operation.messageIds.length;
      }
      const operations = this.#unsent.splice(0, count).map((each) => each.operation);
      this.#hasWork = this.#attaches.length + this.#unsent.length > 0;
      const detachSlots = this.#hasWork ? [] : this.#detaches.splice(0);
      yield { received: this.#received, attaches, operations, detachSlots };
    }
  }

  #send(): void {
    this.#hasWork = true;
    this.#wake();
  }
}
