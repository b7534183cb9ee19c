import { authorName, type Client } from "./client.js";
import { dataOf, textOf } from "./content.js";
import type { CompassFile } from "./files.js";
import type { Message } from "./gen/compass/v1/comms_pb.js";
import type { Envelope } from "./gen/compass/v1/delivery_pb.js";

/** One message for an agent. */
export class Delivery {
  readonly id: string;
  /** Agents on a stream share it, so leave it unchanged. */
  readonly message: Message;
  readonly channelName: string;
  readonly topicName: string;
  readonly isSteer: boolean;
  redelivered: boolean;
  readonly #reader: Client;

  /** @internal */
  constructor(envelope: Envelope, isSteer: boolean, redelivered: boolean, reader: Client) {
    this.message = envelope.message as Message;
    this.id = this.message.id;
    this.channelName = envelope.channelName;
    this.topicName = envelope.topicName;
    this.isSteer = isSteer;
    this.redelivered = redelivered;
    this.#reader = reader;
  }

  get text(): string {
    return textOf(this.message);
  }

  /** A new copy each time. An integer that a number cannot hold is a bigint. */
  get data(): unknown {
    return dataOf(this.message);
  }

  get files(): CompassFile[] {
    return this.#reader.filesOf(this.message);
  }

  /** A person's handle, or an agent's `owner/name`. */
  get authorName(): string {
    return authorName(this.message);
  }

  /** It is a reply to a request of this agent's, which no wait took. */
  get isAnswer(): boolean {
    return this.message.isAnswer;
  }

  /** It is from a queue, and no other worker has it. */
  get isJob(): boolean {
    return this.message.isJob;
  }

  /** From then on it is handed to nobody. */
  get deadline(): Date | undefined {
    return this.message.deadlineUnixMs ? new Date(Number(this.message.deadlineUnixMs)) : undefined;
  }
}
