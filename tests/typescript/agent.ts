/** The agent that the scenarios drive. `agent.py` is the same, in Python. */

import { Client, CompassError, type Delivery, Runner, type Turn } from "compass-client";

async function obey(turn: Turn, job: Delivery): Promise<void> {
  const [order, ...words] = job.text.split(" ");
  const rest = words.join(" ");
  if (job.isAnswer) {
    console.log("stray", job.text);
  } else if (order === "echo") {
    await turn.finish(job, rest, { data: job.data, files: job.files });
  } else if (order === "hold") {
    console.log("holding", job.redelivered ? "True" : "False");
    await turn.steered();
    await turn.reply(job, `held until ${turn.readSteers()[0]?.text}`);
  } else if (order === "list") {
    await turn.reply(job, [...turn.pins, ...turn.deliveries].map((each) => each.text).join("|"));
  } else if (order === "crash") {
    await turn.finish(turn.deliveries[0] ?? job, `first, of ${turn.deliveries.length}`);
    if (!job.redelivered) throw new Error("crashed");
  } else if (order === "reject") {
    await turn.reject(job, rest);
  } else if (order === "snooze") {
    await (job.redelivered ? turn.finish(job, "awake") : turn.snooze(job, 1));
  } else if (order === "gather") {
    const terms = { timeoutSeconds: Number(rest), key: job.id };
    const byName = await turn.gather(job.data as Record<string, string>, terms);
    const jobs = await turn.gather("#jobs", ["echo 1", "echo 2"], { key: job.id });
    const data = [...Object.values(byName), ...jobs].map((each) => [each.state, each.text]);
    await turn.finish(job, [], { data });
  } else if (order === "spend") {
    await turn.reportUsage({ model: "m", inputTokens: 3, outputTokens: 4, costUsd: 0.5 });
    const { task } = await turn.rpc.tasks.createTask({ title: rest });
    await turn.finish(job, task?.title ?? "");
  }
}

async function handle(turn: Turn): Promise<void> {
  try {
    for (const job of turn.deliveries) await obey(turn, job);
  } catch (error) {
    if (turn.signal.aborted) console.log("cancelled");
    throw error;
  }
}

const [lease, most, turns, ...keys] = process.argv.slice(2);
const runner = new Runner(new Client(), {
  leaseSeconds: Number(lease),
  maxTurnSeconds: Number(most),
  maxTurns: Number(turns),
});
try {
  const agents = await Promise.all(keys.map((key) => runner.add(handle, { key })));
  console.log("ready");
  await Promise.all(agents.map((each) => each.wait()));
} catch (error) {
  if (!(error instanceof CompassError)) throw error;
  console.log(error.name);
}
