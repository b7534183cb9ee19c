/** Runs handlers turn by turn, for one agent or thousands, on a stream that outlasts outages. */

import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "./client.js";
import { backoff, timerMs } from "./connection.js";
import { CompassError, errorOfDetach, InvalidArgument, Unavailable } from "./errors.js";
import type { ListenResponse } from "./gen/compass/v1/delivery_pb.js";
import { SendQueue } from "./send-queue.js";
import type { ClientOptions } from "./settings.js";
import type { Agent, Handler } from "./turn.js";
import { type Terms, TurnCycle } from "./turn-cycle.js";

export interface RunnerOptions {
  /** The handlers that run at once: 100. Other agents wait in order of arrival. */
  maxTurns?: number;
  /** How long a turn survives without word from this process: 300. */
  leaseSeconds?: number;
  /** A turn that runs past it fails. */
  maxTurnSeconds?: number;
  /** Told of failed handlers and of outages. By default it is `console.error`. */
  log?: (text: string, error?: unknown) => void;
}

export interface AgentOptions {
  /** By default the client's. */
  key?: string;
  workspace?: string;
  /** These two bound each turn's batch: 100, and 1 MiB. */
  maxMessages?: number;
  maxBytes?: number;
  /** The jobs that it takes at once: 1. */
  maxJobs?: number;
}

// How long closing waits for the last acks. Without them, messages come again; none is lost.
const FLUSH_MS = 5_000;
// Moving to another node takes fewer, and is no cause for alarm.
const QUIET_FAILURES = 4;

/** Run one agent, until the signal aborts or the server lets it go. */
export async function runAgent(
  handler: Handler,
  options: ClientOptions & RunnerOptions & AgentOptions & { signal?: AbortSignal } = {},
): Promise<void> {
  const client = new Client(options);
  const runner = new Runner(client, options);
  const stop = () => runner.close();
  options.signal?.addEventListener("abort", stop);
  try {
    options.signal?.throwIfAborted();
    await (await runner.add(handler, options)).wait();
  } catch (error) {
    if (!options.signal?.aborted) throw error;
  } finally {
    options.signal?.removeEventListener("abort", stop);
    await runner.close(0);
    client.close();
  }
}

export class Runner {
  readonly #client: Client;
  readonly #maxTurns: number;
  readonly #terms: Pick<Terms, "leaseSeconds" | "maxTurnSeconds" | "log">;
  readonly #queue = new SendQueue();
  readonly #cycles = new Map<number, TurnCycle>();
  readonly #waiting = new Set<TurnCycle>();
  readonly #busy = new Set<TurnCycle>();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  // Never reused, so a late frame cannot be taken for another agent's.
  #lastSlot = 0;
  #stream: AbortController | undefined;
  #isClosed = false;

  constructor(client: Client, options: RunnerOptions = {}) {
    const { maxTurns = 100, leaseSeconds = 300, maxTurnSeconds } = options;
    checkCounts({ maxTurns, leaseSeconds });
    if (maxTurnSeconds !== undefined && !(maxTurnSeconds > 0)) {
      throw new RangeError("maxTurnSeconds must be over 0.");
    }
    const log = options.log ?? ((text, error) => console.error(text, error ?? ""));
    this.#client = client;
    this.#maxTurns = maxTurns;
    this.#terms = { leaseSeconds, maxTurnSeconds, log };
  }

  /** Attach an agent, displacing any other reader of it. */
  async add(handler: Handler, options: AgentOptions = {}): Promise<Agent> {
    const { maxMessages = 100, maxBytes = 1024 * 1024, maxJobs = 1 } = options;
    if (this.#isClosed) throw new CompassError("This Runner is closed. Make a new one.");
    // A generator would return at once, and its mail would be acked.
    if (typeof handler !== "function" || /Generator/.test(handler.constructor.name)) {
      throw new TypeError("The handler is no function of a turn. Pass it without calling it.");
    }
    if (typeof options !== "object") throw new TypeError("Pass the key as { key }.");
    checkCounts({ maxMessages, maxBytes, maxJobs });
    const key = options.key ?? this.#client.parts.credentials.key;
    const client = this.#client.withKey(key, options.workspace);
    const terms = { ...this.#terms, maxMessages, maxBytes, maxJobs };
    const onIdle = () => this.#onIdle(cycle);
    const cycle = new TurnCycle(++this.#lastSlot, client, handler, terms, this.#queue, onIdle);
    this.#cycles.set(cycle.slot, cycle);
    this.#queue.attach(cycle.attachRequest);
    if (!this.#stream) void this.#stayConnected();
    return await cycle.attached;
  }

  /** Detach an agent once its current turn is over. `agent.wait()` waits for that. */
  remove(agent: Agent): void {
    for (const cycle of this.#cycles.values()) {
      if (cycle.agent !== agent || cycle.isRetiring) continue;
      cycle.isRetiring = true;
      if (!cycle.isBusy) this.#queue.detach(cycle.slot);
    }
  }

  /** Wait until no agent is left. */
  async wait(): Promise<void> {
    await this.#until(() => !this.#cycles.size);
  }

  /** Give handlers that long, abort the rest, end their turns and end the stream. */
  async close(graceSeconds = 10): Promise<void> {
    this.#isClosed = true;
    for (const cycle of this.#cycles.values()) cycle.isRetiring = true;
    await this.#until(() => !this.#busy.size, timerMs(graceSeconds));
    for (const cycle of this.#busy) cycle.interrupt();
    if (!(await this.#until(() => !this.#cycles.size || this.#queue.isFlushed, FLUSH_MS))) {
      this.#terms.log("Compass did not confirm the last acks. Those messages may come again.");
    }
    for (const cycle of this.#cycles.values()) this.#drop(cycle, undefined);
  }

  async #until(condition: () => boolean, milliseconds?: number): Promise<boolean> {
    let isLate = false;
    const giveUp = () => {
      isLate = true;
      this.#changes.emit("change");
    };
    const timer = milliseconds === undefined ? undefined : setTimeout(giveUp, milliseconds);
    while (!(condition() || isLate)) await once(this.#changes, "change");
    clearTimeout(timer);
    return condition();
  }

  /** Runs while there are agents. */
  async #stayConnected(): Promise<void> {
    for (let failures = 0; this.#cycles.size; failures++) {
      const stream = new AbortController();
      this.#stream = stream;
      let error: unknown = new Unavailable("The server ended the stream.");
      try {
        const { signal } = stream;
        // Each agent brings its own key.
        const { delivery } = this.#client.withKey("", "").rpc;
        for await (const frame of delivery.listen(this.#queue.frames(signal), { signal })) {
          if (frame.attached.length) failures = 0;
          if (!signal.aborted) this.#read(frame);
        }
      } catch (thrown) {
        error = thrown;
      }
      if (!stream.signal.aborted) this.#onDisconnected(error, failures);
      stream.abort();
      this.#queue.restart([...this.#cycles.values()].map((each) => each.attachRequest));
      if (this.#cycles.size) await sleep(backoff(failures));
    }
    this.#stream = undefined;
  }

  #onDisconnected(thrown: unknown, failures: number): void {
    const error =
      thrown instanceof CompassError ? thrown : new CompassError(`The stream failed: ${thrown}`);
    const isHopeless = error instanceof InvalidArgument || this.#client.parts.connection.isClosed;
    const addedBefore = performance.now() - this.#client.parts.connection.retryMs;
    if (failures === QUIET_FAILURES) this.#terms.log(`Reconnecting. ${error.message}`);
    for (const cycle of this.#cycles.values()) {
      cycle.forgetStream();
      if (cycle.isRetiring && !cycle.isBusy) this.#drop(cycle, undefined);
      else if (isHopeless || (!cycle.agent.id && cycle.addedAt <= addedBefore)) {
        this.#drop(cycle, error);
      }
    }
  }

  #read(frame: ListenResponse): void {
    const { attached, outcomes, detached, cancelled, batches } = frame;
    for (const each of attached) this.#cycles.get(each.slot)?.noteAttached(each);
    for (const each of outcomes) this.#queue.confirm(each);
    for (const each of detached) this.#drop(this.#cycles.get(each.slot), errorOfDetach(each));
    for (const each of cancelled) this.#cycles.get(each.slot)?.cancel(each);
    for (const batch of batches) {
      for (const cycle of batch.slots.flatMap((slot) => this.#cycles.get(slot) ?? [])) {
        cycle.receive(batch, frame.envelopes);
        if (cycle.wantsTurn) this.#waiting.add(cycle);
      }
    }
    const isHeartbeat = ![attached, outcomes, detached, cancelled].some((each) => each.length);
    if (frame.frame || isHeartbeat) this.#queue.confirmReceipt(frame.frame);
    this.#startTurns();
    this.#changes.emit("change");
  }

  #startTurns(): void {
    for (const cycle of this.#waiting) {
      if (this.#busy.size >= this.#maxTurns) return;
      this.#waiting.delete(cycle);
      if (!cycle.wantsTurn) continue;
      this.#busy.add(cycle);
      cycle.start();
    }
  }

  #onIdle(cycle: TurnCycle): void {
    this.#busy.delete(cycle);
    if (cycle.isRetiring && !this.#isClosed) this.#queue.detach(cycle.slot);
  }

  #drop(cycle: TurnCycle | undefined, error: CompassError | undefined): void {
    if (!cycle || !this.#cycles.delete(cycle.slot)) return;
    if (error && cycle.agent.id) {
      this.#terms.log(`@${cycle.agent.handle} has stopped listening. ${error.message}`);
    }
    this.#waiting.delete(cycle);
    this.#busy.delete(cycle);
    cycle.letGo(error);
    // Or it would keep the process alive.
    if (!this.#cycles.size) this.#stream?.abort();
    this.#changes.emit("change");
  }
}

function checkCounts(counts: Record<string, number>): void {
  for (const [name, count] of Object.entries(counts)) {
    if (!Number.isInteger(count) || count < 1 || count >= 2 ** 32) {
      throw new RangeError(`${name} must be a whole number from 1 to 2**32 - 1.`);
    }
  }
}
