// Times one request of each profile, taken from the vector file. Those bodies are far shorter than
// real ones, so each is also filled to about 2 KB where the secret can sign it again.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { mock } from "node:test";

import { Verifier, profile, providers, sign } from "paidhook";

import { BY_HAND } from "./by-hand.mjs";
import { SDKS } from "./sdks.mjs";
import { SENDERS } from "./senders.mjs";

const [ROUNDS, ROUND_MICROS] = process.env.BENCH_QUICK ? [3, 10_000] : [7, 25_000];
const HEADERS = 30;
const CASES = JSON.parse(readFileSync(process.argv[2])).cases.events;
const FILLER = JSON.parse(readFileSync(`${process.env.BENCH_BODIES}/2KB.json`)).data;

function sampleOf(provider) {
  const read = CASES.filter((c) => c.options.provider === provider && c.events?.length === 1);
  const sample = read.find(({ events }) => events[0].payment?.status === "paid") ?? read[0];
  const { secret, ...rest } = sample.options;
  delete rest.provider;
  const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const options = Object.fromEntries(Object.entries(rest).map(([k, v]) => [camelCase(k), v]));

  // Shopify's SDK also wants headers that are not signed.
  const headers = provider === "shopify" ? { ...SENDERS.shopify.others() } : {};
  for (const [name, value] of sample.headers) headers[name.toLowerCase()] = value;
  for (let n = Object.keys(headers).length; n < HEADERS; n++)
    headers[`x-proxy-${n}`] = `value ${n}`;
  const request = { body: Buffer.from(sample.body_base64, "base64"), headers, query: sample.query };
  return { secret, options, request, now: sample.now };
}

function filled(provider, sample) {
  const { secret, options, request, now } = sample;
  const document = JSON.stringify({ ...JSON.parse(request.body), filler: FILLER });
  // Mercado Pago signs the id that its query string names.
  const id = new URLSearchParams(request.query).get("data.id") ?? undefined;
  const signed = sign(provider, secret, document, { ...options, now, id });
  const headers = { ...request.headers, ...Object.fromEntries(new Headers(signed.headers)) };
  return { ...sample, request: { ...request, headers, body: Buffer.from(signed.body) } };
}

function peerOf(provider, { secret, options, request }) {
  if (provider in BY_HAND) return ["node:crypto", BY_HAND[provider](secret, options)];
  const { name, check, read } = SDKS[provider](secret, options);
  if (read) return [name, read];
  const parse = (verdict) => verdict !== false && JSON.parse(request.body.toString());
  const isAsync = check(request) instanceof Promise;
  return [name, isAsync ? async (r) => parse(await check(r)) : (r) => parse(check(r))];
}

/** The CPU microseconds of one call. */
async function time(operation, request, calls) {
  const isAsync = operation(request) instanceof Promise;
  const started = process.cpuUsage();
  if (isAsync) for (let n = 0; n < calls; n++) await operation(request);
  else for (let n = 0; n < calls; n++) operation(request);
  const { user, system } = process.cpuUsage(started);
  return (user + system) / calls;
}

async function measure(provider, sample) {
  const { request } = sample;
  mock.timers.setTime(sample.now * 1000);
  const verifier = new Verifier(provider, sample.secret, sample.options);
  const given = { now: sample.now, query: request.query };
  const own = ({ body, headers }) => {
    const [{ id, payment }] = verifier.verify(body, headers, given);
    return [id, payment?.status, payment?.amount];
  };
  const [peerName, peer] = peerOf(provider, sample);
  assert.ok(await peer(request), `${peerName} refuses the ${provider} sample`);

  const subjects = [
    { subject: "paidhook", operation: own },
    { subject: peerName, operation: peer },
  ];
  for (const each of subjects) {
    const estimate = await time(each.operation, request, 500);
    Object.assign(each, { calls: Math.ceil(ROUND_MICROS / Math.max(estimate, 1)), rounds: [] });
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const { operation, calls, rounds } of subjects) {
      rounds.push(await time(operation, request, calls));
    }
  }
  const input = `${provider}, ${request.body.length} B`;
  for (const { subject, rounds } of subjects) {
    const micros = Math.min(...rounds);
    console.log(JSON.stringify({ operation: "verify", interface: "Node", input, subject, micros }));
  }
}

// The samples are signed at a fixed time, and several SDKs take no clock.
mock.timers.enable({ apis: ["Date"] });
for (const provider of providers()) {
  const { signature, event } = profile(provider);
  // Only an inbox takes notifications that carry no proof of their own.
  if (["none", "stored-token"].includes(signature.algorithm)) continue;
  const sample = sampleOf(provider);
  await measure(provider, sample);
  if (signature.algorithm !== "rsa-sha256" && event.format !== "form") {
    await measure(provider, filled(provider, sample));
  }
}
