/** A typed client for each service. */

import { type Client, createClient, type Transport } from "@connectrpc/connect";
import { BudgetService } from "./gen/compass/v1/budgets_pb.js";
import { ChannelAccessService } from "./gen/compass/v1/channel_access_pb.js";
import { CommsService } from "./gen/compass/v1/comms_pb.js";
import { DeliveryService } from "./gen/compass/v1/delivery_pb.js";
import { FileService } from "./gen/compass/v1/file_pb.js";
import { IdentityService } from "./gen/compass/v1/identity_pb.js";
import { NotifyService } from "./gen/compass/v1/notify_pb.js";
import { OversightService } from "./gen/compass/v1/oversight_pb.js";
import { RequestService } from "./gen/compass/v1/request_pb.js";
import { ReviewService } from "./gen/compass/v1/review_pb.js";
import { ScheduleService } from "./gen/compass/v1/schedule_pb.js";
import { TaskService } from "./gen/compass/v1/task_pb.js";
import { TeamService } from "./gen/compass/v1/team_pb.js";
import { WebhookService } from "./gen/compass/v1/webhook_pb.js";

const SERVICES = {
  budgets: BudgetService,
  channelAccess: ChannelAccessService,
  comms: CommsService,
  delivery: DeliveryService,
  files: FileService,
  identity: IdentityService,
  notify: NotifyService,
  oversight: OversightService,
  requests: RequestService,
  review: ReviewService,
  schedules: ScheduleService,
  tasks: TaskService,
  teams: TeamService,
  webhooks: WebhookService,
};

export type Services = {
  readonly [Name in keyof typeof SERVICES]: Client<(typeof SERVICES)[Name]>;
};

/** Each is made on first use, since every agent and turn has a set of its own. */
export function services(transport: Transport): Services {
  const made = {};
  for (const [name, service] of Object.entries(SERVICES)) {
    let client: unknown;
    const get = () => {
      client ??= createClient(service, transport);
      return client;
    };
    Object.defineProperty(made, name, { get, enumerable: true });
  }
  return made as Services;
}
