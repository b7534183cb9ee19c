/** One agent's round of turns. Each is on record at Compass before its handler starts. */

import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import type { Client } from "./client.js";
import { timerMs } from "./connection.js";
import { storable } from "./content.js";
import { Delivery } from "./delivery.js";
import { CompassError, Unavailable } from "./errors.js";
import {
  type Attached,
  type Batch,
  type Cancelled,
  type Envelope,
  OperationKind,
} from "./gen/compass/v1/delivery_pb.js";
import { HeldMail } from "./held-mail.js";
import type { Attach, Operation, SendQueue } from "./send-queue.js";
import { type Agent, type Handler, Turn } from "./turn.js";

export interface Terms {
  maxMessages: number;
  maxBytes: number;
  maxJobs: number;
  leaseSeconds: number;
  maxTurnSeconds: number | undefined;
  log: (text: string, error?: unknown) => void;
}

interface Ending {
  handled?: boolean;
  failure?: string;
  cancelled?: boolean;
}

interface Running {
  turn: Turn;
  stop: AbortController;
  timers: NodeJS.Timeout[];
  // It ended before it was on record.
  early?: Ending;
}

// Nothing can end a handler. One that was cancelled holds the next back for this long.
const STOPPING_MS = 2_000;

export class TurnCycle {
  readonly agent: { -readonly [Key in keyof Agent]: Agent[Key] };
  readonly attached: Promise<Agent>;
  readonly addedAt = performance.now();
  /** It starts no more turns. */
  isRetiring = false;
  readonly #mail = new HeldMail();
  readonly #readerId = randomUUID();
  #pins: Delivery[] = [];
  #attempts = 0;
  #serial: bigint | undefined;
  // From asking to begin a turn until its end is confirmed.
  #isBusy = false;
  #turnId = "";
  #running: Running | undefined;
  #lastHandler: Promise<unknown> = Promise.resolve();
  // Word of a cancellation may come before that of the turn's beginning.
  #cancelledId = "";
  #onAttached = () => {};
  #onGone: (error: CompassError | undefined) => void = () => {};

  constructor(
    readonly slot: number,
    client: Client,
    private readonly handler: Handler,
    private readonly terms: Terms,
    private readonly queue: SendQueue,
    /** Called when a turn's end has been confirmed. */
    private readonly onIdle: () => void,
  ) {
    const gone = new Promise<void>((resolve, reject) => {
      this.#onGone = (error) => (error ? reject(error) : resolve());
    });
    this.agent = { id: "", handle: "", workspace: "", client, wait: () => gone };
    this.attached = new Promise((resolve, reject) => {
      this.#onAttached = () => resolve(this.agent);
      gone.then(() => reject(new Unavailable("The runner closed before it attached.")), reject);
    });
  }

  get isBusy(): boolean {
    return this.#isBusy;
  }

  get wantsTurn(): boolean {
    return !this.#isBusy && !this.isRetiring && this.#mail.hasMail;
  }

  attachRequest = (): Attach => {
    const { credentials } = this.agent.client.parts;
    const { maxMessages, maxBytes, maxJobs } = this.terms;
    return {
      slot: this.slot,
      key: credentials.key,
      workspace: this.agent.workspace || credentials.workspace,
      maxMessages,
      maxBytes,
      maxJobs,
      readerId: this.#readerId,
      attempt: ++this.#attempts,
      reconnect: Boolean(this.agent.id),
      turnId: this.#turnId,
      serial: this.#serial,
      includePins: !this.agent.id,
    };
  };

  noteAttached({ accountId, handle, workspace, serial }: Attached): void {
    Object.assign(this.agent, { id: accountId, handle, workspace });
    this.#serial = serial;
    this.#onAttached();
  }

  receive(batch: Batch, envelopes: Envelope[]): void {
    const repeated = new Set(batch.redelivered);
    const read = (indexes: number[], isSteer: boolean) =>
      indexes.map(
        (at) =>
          new Delivery(envelopes[at] as Envelope, isSteer, repeated.has(at), this.agent.client),
      );
    if (batch.pins.length) {
      this.#pins = [...this.#pins, ...read(batch.pins, false)];
      return;
    }
    const deliveries = [...read(batch.steers, true), ...read(batch.delivers, false)];
    this.#ack(this.#mail.receive(deliveries, batch.retry, batch.remaining));
    if (batch.steers.length) this.#running?.turn.wake();
  }

  start(): void {
    const { maxMessages, maxBytes, leaseSeconds } = this.terms;
    const deliveries = this.#mail.takeBatch(maxMessages, maxBytes);
    const running = this.#prepare(deliveries);
    this.#isBusy = true;
    this.#running = running;
    const messageIds = deliveries.map((each) => each.id);
    const begin = { kind: OperationKind.BEGIN_TURN, messageIds, leaseSeconds };
    this.queue.submit({ ...begin, slots: [this.slot] }, ({ turnIds: [turnId] }) => {
      if (!turnId) return; // The server has let the agent go, and says so next.
      this.#turnId = turnId;
      if (running.early) this.#end(running, running.early);
      else if (turnId === this.#cancelledId) this.#end(running, { cancelled: true });
      else this.#run(running);
    });
  }

  cancel({ turnId, paused, serial }: Cancelled): void {
    this.#serial = serial;
    this.#cancelledId = turnId;
    if (paused) this.#mail.forgetHeld();
    if (this.#running && (paused || turnId === "" || turnId === this.#turnId)) {
      this.#end(this.#running, { cancelled: true });
    }
  }

  /** Stop for good, which does not count against its messages. */
  interrupt(): void {
    this.isRetiring = true;
    if (this.#running) this.#end(this.#running, {});
  }

  /** A turn carries on; whatever else was offered will be offered again. */
  forgetStream(): void {
    this.#mail.forgetHeld();
  }

  /** Its mail is another reader's now, or nobody's. */
  letGo(error: CompassError | undefined): void {
    this.#turnId = "";
    this.interrupt();
    this.#onGone(error);
  }

  #prepare(deliveries: Delivery[]): Running {
    const stop = new AbortController();
    setMaxListeners(0, stop.signal); // Each call under way has one.
    const given = { deliveries, remaining: this.#mail.remaining, pins: this.#pins };
    // Work that outlives its turn must not touch the mail of a later one.
    const isCurrent = () => this.#running === running;
    const turn = new Turn(
      this.agent,
      { ...given, signal: stop.signal },
      {
        noteAnswer: () => {
          if (isCurrent() || stop.signal.aborted) return;
          const text = `@${this.agent.handle} answered after its turn, whose mail was acked.`;
          this.terms.log(`${text} Await all work in the handler.`);
        },
        hasSteers: () => isCurrent() && this.#mail.steers.length > 0,
        takeSteers: () => {
          const steers = isCurrent() ? this.#mail.takeSteers() : [];
          if (steers.length) this.#renew(steers.map((each) => each.id));
          return steers;
        },
        takeAnswers: (ids) => (isCurrent() ? this.#mail.takeAnswers(ids) : this.#ack(ids)),
        withholdAck: (id) => isCurrent() && this.#mail.withholdAck(id),
      },
    );
    const running: Running = { turn, stop, timers: [] };
    return running;
  }

  #run(running: Running): void {
    const { leaseSeconds, maxTurnSeconds, log } = this.terms;
    const fail = (error: unknown) => {
      if (this.#running !== running) return;
      log(`The handler of @${this.agent.handle} failed. Its messages will come again.`, error);
      this.#end(running, { failure: storable(describe(error)) });
    };
    // A third, so that the lease outlasts an outage of nearly twice as long.
    running.timers.push(setInterval(() => this.#renew([]), timerMs(leaseSeconds / 3)));
    const handle = async () => {
      if (this.#running !== running) return;
      if (maxTurnSeconds !== undefined) {
        const late = () => fail(new Error(`The turn ran past maxTurnSeconds, ${maxTurnSeconds}.`));
        running.timers.push(setTimeout(late, timerMs(maxTurnSeconds)));
      }
      await this.handler(running.turn);
      await running.turn.settled();
    };
    this.#lastHandler = Promise.race([this.#lastHandler, sleep(STOPPING_MS, 0, { ref: false })])
      .then(handle)
      .then(() => this.#end(running, { handled: true }), fail);
  }

  #end(running: Running, ending: Ending): void {
    if (this.#running !== running) return;
    const { handled = false, failure = "", cancelled = false } = ending;
    running.timers.forEach(clearTimeout);
    if (this.#turnId) this.#running = undefined;
    else running.early ??= ending;
    if (!handled) {
      running.stop.abort(new CompassError(`The turn was ${failure ? "failed" : "cancelled"}.`));
      running.turn.wake();
    }
    if (!this.#turnId) return;
    const end = {
      kind: OperationKind.END_TURN,
      messageIds: this.#mail.finishTurn(handled, Boolean(failure)),
      failed: Boolean(failure),
      reason: failure,
      interrupted: !(handled || failure),
      cancelled,
    };
    this.queue.submit(this.#ofTurn(end), () => {
      this.#isBusy = false;
      this.#turnId = "";
      this.#mail.forgetHeld();
      this.onIdle();
    });
  }

  #renew(messageIds: string[]): void {
    const { leaseSeconds } = this.terms;
    this.queue.submit(this.#ofTurn({ kind: OperationKind.RENEW_TURN, messageIds, leaseSeconds }));
  }

  #ack(messageIds: string[]): void {
    if (messageIds.length) {
      this.queue.submit({ kind: OperationKind.ACK, slots: [this.slot], messageIds });
    }
  }

  #ofTurn(operation: Omit<Operation, "slots">): Operation {
    return { ...operation, slots: [this.slot], turnIds: [this.#turnId] };
  }
}

/** Anything can be thrown. */
function describe(error: unknown): string {
  return error instanceof Error ? `${error.name}: ${error.message}` : inspect(error);
}
