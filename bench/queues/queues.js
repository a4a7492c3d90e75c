// Each subject verifies, deduplicates and enqueues 64 deliveries at a time, each durable before it
// is acknowledged, while its worker runs. The clock stops when the last completion is stored.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { Logger, run } from "graphile-worker";
import { PgBoss } from "pg-boss";
import pg from "pg";

import * as common from "./common.js";

const { QUICK, deliveries, inFlight, newDatabase, verifyAndParse } = common;
const [ROUNDS, COUNT] = QUICK ? [2, 1000] : [3, 5000];
const BATCH = 500;

/** `deliver` sends a batch, and `handled` counts the handlers that ran. */
const round =
  ({ prepare, deliver, handled, stored }) =>
  async () => {
    const batch = deliveries(COUNT);
    await prepare?.(batch);
    const target = handled() + COUNT;
    const start = performance.now();
    await deliver(batch);
    while (handled() < target || !(await stored(batch))) await sleep(2);
    assert.equal(handled(), target);
    return ((performance.now() - start) * 1000) / COUNT;
  };

/** Gathers the calls that arrive during one write into the next, as paidhook's group commit does. */
function grouped(write) {
  let group = null;
  let last = Promise.resolve();
  return (item) => {
    if (!group) {
      const items = (group = []);
      last = last
        .then(() => new Promise(setImmediate))
        .then(() => {
          group = null;
          return write(items);
        });
    }
    group.push(item);
    return last;
  };
}

const enqueueAll = (enqueue) => (batch) =>
  inFlight(batch, ({ body, headers }) => enqueue(verifyAndParse(body, headers)));
const isEmpty = (pool, query) => async () => (await pool.query(`${query} LIMIT 1`)).rowCount === 0;
const closers = [];

async function newPool() {
  const pool = new pg.Pool({ connectionString: await newDatabase(), max: 16 });
  pool.on("error", console.error).on("connect", (client) => client.on("error", console.error));
  closers.unshift(() => pool.end());
  return pool;
}

async function paidhook() {
  const inbox = common.openInbox(await newDatabase());
  const stop = new AbortController();
  let count = 0;
  const working = inbox.work({ onPaid: () => count++, concurrency: BATCH, signal: stop.signal });
  closers.unshift(
    () => stop.abort(),
    () => working,
    () => inbox.close(),
  );
  return round({
    prepare: (batch) => inFlight(batch, common.expectIn(inbox)),
    deliver: (batch) => inFlight(batch, common.receiveIn(inbox)),
    handled: () => count,
    stored: async (batch) => (await inbox.order(batch.at(-1).reference)).status === "fulfilled",
  });
}

/** A job's id deduplicates. Fetching in a loop beats `work`, even with NOTIFY and bursts. */
async function pgBoss(group) {
  const pool = await newPool();
  const boss = await new PgBoss({
    db: { executeSql: (text, values) => pool.query(text, values) },
  }).start();
  await boss.createQueue("paid");
  let [count, running] = [0, true];
  const working = (async () => {
    while (running) {
      const jobs = await boss.fetch("paid", { batchSize: BATCH });
      count += jobs.length;
      if (jobs.length > 0)
        await boss.complete(
          "paid",
          jobs.map((job) => job.id),
        );
      else await sleep(20);
    }
  })();
  closers.unshift(
    () => (running = false),
    () => working,
    () => boss.stop(),
  );
  const job = (event) => ({ id: event.id.slice(4).padEnd(32, "0"), data: event });
  return round({
    deliver: enqueueAll(group((events) => boss.insert("paid", events.map(job)))),
    handled: () => count,
    stored: isEmpty(pool, "SELECT FROM pgboss.job WHERE state < 'completed'"),
  });
}

/** It deletes a finished job, so a table of event ids deduplicates, in the same statement. */
async function graphileWorker(group) {
  const pool = await newPool();
  let count = 0;
  const runner = await run({
    pgPool: pool,
    concurrency: 24,
    noHandleSignals: true,
    logger: new Logger(() => () => {}),
    taskList: { paid: () => void count++ },
    preset: {
      worker: { localQueue: { size: BATCH }, completeJobBatchDelay: 0, failJobBatchDelay: 0 },
    },
  });
  closers.unshift(() => runner.stop());
  await pool.query("CREATE TABLE seen (id text PRIMARY KEY)");
  const text = `
    WITH given AS (SELECT value ->> 'id' AS id, value FROM json_array_elements($1)),
      fresh AS (INSERT INTO seen SELECT id FROM given ON CONFLICT DO NOTHING RETURNING id)
    SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
      SELECT ('paid', value, null, null, null, null, null, null)::graphile_worker.job_spec
      FROM given JOIN fresh USING (id)))`;
  return round({
    deliver: enqueueAll(
      group((events) => pool.query({ name: "add", text, values: [JSON.stringify(events)] })),
    ),
    handled: () => count,
    stored: isEmpty(pool, "SELECT FROM graphile_worker.jobs"),
  });
}

const singly = (write) => (item) => write([item]);
const times = await common.bestOf(ROUNDS, {
  paidhook: await paidhook(),
  "pg-boss": await pgBoss(singly),
  "pg-boss + hand-written group commit": await pgBoss(grouped),
  "graphile-worker": await graphileWorker(singly),
  "graphile-worker + hand-written group commit": await graphileWorker(grouped),
});
common.report("work", "Node", "PostgreSQL, delivery to completed handler", times);
for (const close of closers) await close();
