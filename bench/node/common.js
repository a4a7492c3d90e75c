// Shared by bench/node and bench/queues.

import { createHmac, createSecretKey, randomBytes, randomUUID, timingSafeEqual } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { Inbox } from "paidhook";
import pg from "pg";

export const QUICK = Boolean(process.env.BENCH_QUICK);
export const SECRET = "whsec_0123456789abcdefghijklmnopqrstuv";
export const KEY = createSecretKey(Buffer.from(SECRET));

export const readFile = (name) => readFileSync(join(process.env.BENCH_BODIES, name));
export const readBody = (name) => readFile(`${name}.json`);

export function report(operation, face, input, times) {
  for (const [subject, micros] of Object.entries(times)) {
    console.log(JSON.stringify({ operation, interface: face, input, subject, micros }));
  }
}

/** Runs the subjects in turn, several times, and keeps each one's least result. */
export async function bestOf(rounds, subjects) {
  const best = {};
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of Object.entries(subjects)) {
      best[name] = Math.min(best[name] ?? Infinity, await measure());
    }
  }
  return best;
}

/** Thirty headers, added one by one as Node's HTTP parser does. */
export function amongOthers(name, value) {
  const headers = {};
  headers["content-type"] = "application/json; charset=utf-8";
  for (let index = 0; index < 28; index++) headers[`x-proxy-${"h".repeat(index)}`] = `hop ${index}`;
  // The parser gives flat strings, which a template does not.
  headers[name] = Buffer.from(value).toString("latin1");
  return headers;
}

export function signedHeaders(body) {
  const time = Math.floor(Date.now() / 1000);
  const signature = createHmac("sha256", KEY).update(`${time}.`).update(body).digest("hex");
  return amongOthers("stripe-signature", `t=${time},v1=${signature}`);
}

export function readSignature(headers) {
  const parts = headers["stripe-signature"].split(",");
  const time = parts.find((part) => part.startsWith("t=")).slice(2);
  if (Math.abs(Date.now() / 1000 - Number(time)) > 300) throw new Error("stale");
  return { time, given: Buffer.from(parts.find((part) => part.startsWith("v1=")).slice(3), "hex") };
}

/** What a careful merchant writes with `node:crypto`. */
export function checkSignature(body, headers) {
  const { time, given } = readSignature(headers);
  const expected = createHmac("sha256", KEY).update(`${time}.`).update(body).digest();
  if (!timingSafeEqual(given, expected)) throw new Error("forged");
}

export function verifyAndParse(body, headers) {
  checkSignature(body, headers);
  return JSON.parse(body.toString());
}

/** Signed 2 KB events, each for an order of its own. Ids are random, as a provider's are. */
export function deliveries(count) {
  const template = readBody("2KB").toString();
  return Array.from({ length: count }, () => {
    const id = randomBytes(8).toString("hex");
    const body = Buffer.from(template.replaceAll("0".repeat(16), id));
    return { reference: `order-${id}`, body, headers: signedHeaders(body) };
  });
}

/** Keeps several calls in flight, and returns the microseconds for each item. */
export async function inFlight(items, call, lanes = 64) {
  const queue = items.values();
  const start = performance.now();
  const lane = async (_, number) => {
    for (const item of queue) await call(item, number);
  };
  await Promise.all(Array.from({ length: lanes }, lane));
  return ((performance.now() - start) * 1000) / items.length;
}

export const openInbox = (url) => new Inbox(url, { shop: { provider: "stripe", secret: SECRET } });

export const expectIn =
  (inbox) =>
  ({ reference }) =>
    inbox.expect("shop", reference, { amount: "49.99", currency: "USD" });

export const receiveIn =
  (inbox) =>
  async ({ body, headers }) => {
    const { outcome } = await inbox.receive("shop", body, headers);
    if (outcome !== "stored") throw new Error(`a delivery was ${outcome}`);
  };

export async function newDatabase() {
  const name = `bench_${randomUUID().replaceAll("-", "")}`;
  const server = new pg.Pool({ connectionString: process.env.PAIDHOOK_TEST_POSTGRES });
  await server.query(`CREATE DATABASE ${name}`);
  await server.end();
  // The peers' driver uses no TLS unless it is asked to.
  return new URL(`${name}?sslmode=disable`, process.env.PAIDHOOK_TEST_POSTGRES).href;
}
