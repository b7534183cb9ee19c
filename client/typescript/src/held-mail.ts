/** The mail that one agent holds, and its memory of what its handler has and has not seen. */

import { toBinary } from "@bufbuild/protobuf";
import type { Delivery } from "./delivery.js";
import { MessageSchema } from "./gen/compass/v1/comms_pb.js";

// Forgetting one only shows the handler a needless `redelivered`, or a repeat.
const MOST_REMEMBERED = 2_000;

export class HeldMail {
  #held = new Map<string, { delivery: Delivery; isRetry: boolean; expiresAt: number }>();
  #remaining = 0;
  // What the turn has taken, and whether it is to ack each.
  #taken = new Map<string, boolean>();
  // The answers to its requests, which it acks too.
  #answers = new Set<string>();
  // Ids whose first offer was dropped here before any handler saw it.
  #unseen = new Set<string>();
  // A repeat is an offer that crossed its ack.
  #handled = new Set<string>();

  get hasMail(): boolean {
    this.#dropExpired();
    return this.#held.size > 0;
  }

  /** How many more are known to be waiting. */
  get remaining(): number {
    return this.#remaining + this.#held.size;
  }

  /** Returns the ids that were handled already, and need another ack. */
  receive(deliveries: Delivery[], isRetry: boolean, remaining: number): string[] {
    this.#remaining = remaining;
    const repeats = [];
    for (const delivery of deliveries) {
      const { id } = delivery;
      if (this.#handled.has(id)) {
        repeats.push(id);
      } else if (!(this.#taken.has(id) || this.#answers.has(id) || this.#held.has(id))) {
        if (this.#unseen.delete(id)) delivery.redelivered = false;
        // Compass sends nothing that has expired, so one that seems so shows a wrong clock here.
        const deadline = Number(delivery.message.deadlineUnixMs);
        const expiresAt = deadline > Date.now() ? deadline : Infinity;
        this.#held.set(id, { delivery, isRetry, expiresAt });
      }
    }
    return repeats;
  }

  /** Steers first. Those of a failed turn are not mixed with others. */
  takeBatch(maxMessages: number, maxBytes: number): Delivery[] {
    const held = [...this.#held.values()].sort(
      (a, b) => Number(b.delivery.isSteer) - Number(a.delivery.isSteer),
    );
    const batch = [];
    let room = maxBytes;
    for (const { delivery, isRetry } of held.slice(0, maxMessages)) {
      if (held.length > 1) room -= toBinary(MessageSchema, delivery.message).length;
      if (batch.length && (room < 0 || isRetry !== held[0]?.isRetry)) break;
      batch.push(delivery);
    }
    return this.#take(batch);
  }

  /** Those that a running turn may take. */
  get steers(): Delivery[] {
    this.#dropExpired();
    const fresh = [...this.#held.values()].filter((each) => each.delivery.isSteer && !each.isRetry);
    return fresh.map((each) => each.delivery);
  }

  takeSteers(): Delivery[] {
    return this.#take(this.steers);
  }

  takeAnswers(messageIds: string[]): void {
    for (const id of messageIds) {
      this.#held.delete(id);
      this.#answers.add(id);
    }
  }

  withholdAck(messageId: string): void {
    if (this.#taken.has(messageId)) this.#taken.set(messageId, false);
  }

  /** Returns the ids to ack. A failed turn runs again, and must not find answers among its jobs. */
  finishTurn(handled: boolean, failed: boolean): string[] {
    const acks = [...this.#taken].filter(([, isDue]) => handled && isDue).map(([id]) => id);
    if (handled || failed) acks.push(...this.#answers);
    this.#taken.clear();
    this.#answers.clear();
    remember(this.#handled, acks);
    return acks;
  }

  /** For when the server is about to offer it all again. */
  forgetHeld(): void {
    const fresh = [...this.#held].filter(([, each]) => !each.delivery.redelivered);
    remember(
      this.#unseen,
      fresh.map(([id]) => id),
    );
    this.#held.clear();
  }

  /** With no ack, since no handler has seen it. Compass settles it. */
  #dropExpired(): void {
    const now = Date.now();
    for (const [id, { expiresAt }] of this.#held) {
      if (expiresAt <= now) this.#held.delete(id);
    }
  }

  #take(deliveries: Delivery[]): Delivery[] {
    for (const { id } of deliveries) {
      this.#held.delete(id);
      this.#taken.set(id, true);
    }
    return deliveries;
  }
}

function remember(memory: Set<string>, ids: string[]): void {
  for (const id of ids) memory.add(id);
  for (const id of memory) {
    if (memory.size <= MOST_REMEMBERED) return;
    memory.delete(id);
  }
}
