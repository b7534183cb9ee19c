/** What the scenarios leave out, being TypeScript's alone. It must exit by itself. */

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as sdk from "compass-client";
import { AuthorKind } from "compass-client/v1/comms_pb";

const folder = process.argv[2] ?? "";
const admin = new sdk.Client();
await admin.rpc.comms.createAgent({ handle: "scout" });
const { secret: key } = await admin.rpc.identity.createKey({ agentHandle: "scout" });

// More than the burst, so the rate limit is waited out.
const sent = await Promise.all([1, 2, 3, 4, 5].map((n) => admin.post("@scout", `post ${n}`)));
assert.equal(sent[4]?.authorKind, AuthorKind.PERSON);

await writeFile(join(folder, "@log"), Buffer.alloc(1_500_000, "x"));
const posted = await admin.post("@scout", "", { files: [join(folder, "@log")], data: 2n ** 64n });
await admin.filesOf(posted)[0]?.save(join(folder, "copy"));
assert.equal((await readFile(join(folder, "copy"))).length, 1_500_000);
assert.equal(sdk.dataOf(posted), 2n ** 64n);
assert.match(sdk.textOf(posted), /^\[Data: 20 bytes of JSON\]\n\[File "\\u0040log": 1,500,000 bytes/);

await assert.rejects(admin.post("nowhere", "hi"), sdk.NotFound);
await assert.rejects(admin.request("nobody", "hi"), sdk.NotFound);
await assert.rejects(admin.post("@scout", "hi", { data: Number.NaN }), sdk.InvalidArgument);
await assert.rejects(admin.post("@scout", "x".repeat(5_000_000)), sdk.InvalidArgument);
await assert.rejects(admin.post("@scout", { a: 1 } as never), TypeError);
await assert.rejects(admin.withKey("cmp_wrong").post("@scout", "hi"), sdk.Unauthenticated);
assert.throws(() => new sdk.Client({ url: "http://user:secret@host" }), sdk.SettingsError);
const nowhere = { url: "127.0.0.1:1", key, retrySeconds: 0.2 };
await assert.rejects(new sdk.Client(nowhere).post("@scout", "hi"), sdk.Unavailable);
await assert.rejects(
  sdk.runAgent(() => {}, nowhere),
  sdk.Unavailable,
);

const stop = new AbortController();
const seen: string[] = [];
await sdk.runAgent(
  (turn) => {
    assert.ok(turn.deliveries.length <= 2);
    if (seen.push(...turn.deliveries.map((each) => each.id)) === 6) stop.abort();
  },
  { key, maxMessages: 2, signal: stop.signal },
);
assert.deepEqual((await admin.withKey(key).rpc.delivery.fetch({})).deliveries, []);

const runner = new sdk.Runner(admin, { maxTurnSeconds: 3, log: () => {} });
const agent = await runner.add(
  (turn) => {
    const [job] = turn.deliveries;
    if (!job?.redelivered) return new Promise(() => {});
    void turn.finish(job, "not awaited", { files: [join(folder, "copy")] });
  },
  { key },
);
const patient = new sdk.Client({ timeoutSeconds: Number.POSITIVE_INFINITY });
assert.equal((await patient.request("scout", "hang at first")).text, "not awaited");
await assert.rejects(admin.post("@scout", "hi", { data: [new Error()] }), sdk.InvalidArgument);
runner.remove(agent);
await agent.wait();
await runner.wait();

for await (const frame of admin.rpc.comms.subscribeComms({}, { signal: AbortSignal.timeout(20_000) })) {
  assert.ok(frame.snapshotSeq > 0n);
  break;
}
admin.close();
await assert.rejects(admin.post("@scout", "hi"), /closed/);
console.log("all held");
