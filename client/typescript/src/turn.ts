/** What a handler is given. */

import type { Client, ReplyOptions } from "./client.js";
import { type Content, newRequestId, spanMs, storable } from "./content.js";
import type { Delivery } from "./delivery.js";
import type { Attachments } from "./files.js";
import type { Message } from "./gen/compass/v1/comms_pb.js";
import { Asking } from "./requests.js";
import type { Services } from "./services.js";

export type Handler = (turn: Turn) => unknown;

export interface Agent {
  readonly id: string;
  readonly handle: string;
  readonly workspace: string;
  /** Makes calls as this agent. */
  readonly client: Client;
  /** Resolves once it has been removed, or rejects with the reason why the server let it go. */
  wait(): Promise<void>;
}

export interface Usage {
  model?: string;
  inputTokens?: number | null;
  outputTokens?: number | null;
  costUsd?: number | null;
}

type Given = Pick<Turn, "deliveries" | "remaining" | "pins" | "signal">;

/** @internal */
export interface TurnMail {
  noteAnswer(): void;
  hasSteers(): boolean;
  takeSteers(): Delivery[];
  takeAnswers(messageIds: string[]): void;
  withholdAck(messageId: string): void;
}

/**
 * One batch of mail, and the steers that arrive while it is being handled.
 *
 * When the handler returns, its deliveries and the steers that it read are acked, except those
 * that it rejected or snoozed. If it throws, they come again after a backoff, in halves.
 */
export class Turn extends Asking {
  readonly agent: Agent;
  /** Steers first. */
  readonly deliveries: readonly Delivery[];
  /** How many more messages were known to be waiting when the turn began. */
  readonly remaining: number;
  /** What was pinned in the agent's channels when it was added. Never acked. */
  readonly pins: readonly Delivery[];
  /** Aborted when the turn is cancelled or runs out of time. Pass it to whatever takes long. */
  readonly signal: AbortSignal;
  /** As the agent, with calls that end when the turn is cancelled. */
  readonly rpc: Services;
  readonly #client: Client;
  readonly #mail: TurnMail;
  readonly #answers = new Set<Promise<unknown>>();
  readonly #waiters = new Set<() => void>();

  /** @internal */
  constructor(agent: Agent, given: Given, mail: TurnMail) {
    super();
    this.agent = agent;
    this.deliveries = given.deliveries;
    this.remaining = given.remaining;
    this.pins = given.pins;
    this.signal = given.signal;
    this.#client = agent.client.withSignal(given.signal);
    this.#mail = mail;
    this.rpc = this.#client.rpc;
  }

  /** Take the steers that have arrived so far. Unread ones start the next turn. */
  readSteers(): Delivery[] {
    this.signal.throwIfAborted();
    return this.#mail.takeSteers();
  }

  /**
   * Resolves once a steer is waiting, and takes none, so it is safe to race against other work.
   * Then call `readSteers`.
   */
  steered(): Promise<void> {
    const waiting = new Promise<void>((resolve, reject) => {
      const look = () => {
        if (this.signal.aborted) reject(this.signal.reason);
        else if (this.#mail.hasSteers()) resolve();
        else this.#waiters.add(look);
      };
      look();
    });
    waiting.catch(() => {}); // Nobody may be listening any more.
    return waiting;
  }

  /** Post in the topic of a delivery or, where this agent may not, in a DM with its author. */
  reply(delivery: Delivery, content: Content, options?: ReplyOptions): Promise<Message> {
    return this.#answer(this.#client.reply(delivery.message, content, options));
  }

  /** Reply and ack the delivery, both or neither. A repeat returns this agent's first answer. */
  finish(delivery: Delivery, content: Content, options?: Attachments): Promise<Message> {
    return this.#answer(this.#client.finish(delivery.message, content, options));
  }

  /** Park one message, for this agent's owner to retry or discard. The turn goes on. */
  async reject({ id }: Delivery, reason = ""): Promise<void> {
    // First, so that a call whose outcome is unknown can only make the message come again.
    this.#mail.withholdAck(id);
    await this.#answer(this.rpc.delivery.reject({ messageIds: [id], reason: storable(reason) }));
  }

  /** Have one message come again later, which spends no attempt. The turn goes on. */
  async snooze({ id }: Delivery, seconds: number): Promise<void> {
    this.#mail.withholdAck(id);
    const delayMs = spanMs(seconds, "seconds");
    await this.#answer(this.rpc.delivery.snooze({ messageIds: [id], delayMs }));
  }

  /** Record what one call of a model took. It works after a cancellation too. */
  async reportUsage(usage: Usage, delivery = this.deliveries[0]): Promise<void> {
    await this.agent.client.rpc.budgets.reportUsage({
      model: usage.model ?? "",
      inputTokens: BigInt(usage.inputTokens ?? 0),
      outputTokens: BigInt(usage.outputTokens ?? 0),
      costUsd: usage.costUsd ?? 0,
      messageId: delivery?.id ?? "",
      clientRequestId: newRequestId(),
    });
  }

  /** @internal The ack must not overtake an answer that the handler did not await. */
  async settled(): Promise<void> {
    while (this.#answers.size) await Promise.all(this.#answers);
  }

  #answer<T>(call: Promise<T>): Promise<T> {
    this.#mail.noteAnswer();
    this.#answers.add(call);
    return call.finally(() => this.#answers.delete(call));
  }

  /** @internal A steer has arrived, or the turn is over. */
  wake(): void {
    const waiters = [...this.#waiters];
    this.#waiters.clear();
    for (const look of waiters) look();
  }

  /** @internal */
  protected override takeAnswers(messageIds: string[]): void {
    this.#mail.takeAnswers(messageIds);
  }
}
