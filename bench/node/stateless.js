// Layer 1 through one interface: node stateless.js Node|wasm

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHmac, hash } from "node:crypto";
import { cpSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, resolve } from "node:path";

import * as addon from "paidhook";

import * as common from "./common.js";
import { PEERS, PEM } from "./peers.js";

const { QUICK, SECRET, bestOf, readBody, report, signedHeaders } = common;
const [ROUNDS, MILLISECONDS] = QUICK ? [3, 8] : [7, 12];

/** Times `call` in batches that double, so that reading the clock costs nothing. */
const timer = (call) => async () => {
  const first = call();
  const waits = first instanceof Promise;
  await first;
  const start = performance.now();
  let calls = 0;
  for (let batch = 1; performance.now() - start < MILLISECONDS; batch *= 2) {
    if (waits) for (let index = 0; index < batch; index++) await call();
    else repeat(call, batch);
    calls += batch;
  }
  return ((performance.now() - start) * 1000) / calls;
};

function repeat(call, times) {
  for (let index = 0; index < times; index++) call();
}

// The first race is longer, since both compilers are still at work.
let warmUp = 4 * ROUNDS;

async function race(operation, face, input, calls) {
  const timers = Object.entries(calls).map(([name, call]) => [name, timer(call)]);
  report(operation, face, input, await bestOf(ROUNDS + warmUp, Object.fromEntries(timers)));
  warmUp = 0;
}

/** A second copy of the package, with no addon, runs on WebAssembly. */
function wasmPackage() {
  const filter = (path) => basename(path) !== "node_modules";
  cpSync("node_modules/paidhook", "wasm/node_modules/paidhook", { recursive: true, filter });
  const copy = createRequire(resolve("wasm/index.js"))("paidhook");
  assert.throws(() => new copy.Inbox("sqlite:none.db", {}), /native addon/);
  return copy;
}

const ownFields = (events) => events.map(({ id, payment }) => [id, payment.status, payment.amount]);

const refusing = (call) => () => {
  let result;
  try {
    result = call();
  } catch (error) {
    return error;
  }
  return result.then(
    () => assert.fail("a forgery passed"),
    (error) => error,
  );
};
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

async function stripeEvents(face, paidhook, { construct, check, read }) {
  const verifier = new paidhook.Verifier("stripe", SECRET);
  for (const file of readdirSync(process.env.BENCH_BODIES).filter((f) => f.endsWith(".json"))) {
    const input = basename(file, ".json");
    const body = readBody(input);
    const headers = signedHeaders(body);
    const limit = { "limit: SHA-256": () => hash("sha256", body) };
    const own = () => ownFields(verifier.verify(body, headers));
    assert.deepEqual(own()[0].slice(1), ["paid", "49.99"]);
    await race("verify", face, input, { paidhook: own, ...read(body, headers), ...limit });
    await race("verify_signature", face, input, {
      paidhook: () => verifier.verifySignature(body, headers),
      ...check(body, headers),
      ...limit,
    });
  }

  const [body, forged] = [readBody("2KB"), signedHeaders("another body")];
  const checks = { paidhook: () => verifier.verify(body, forged), ...check(body, forged) };
  await race("rejection", face, "2KB", mapValues(checks, refusing));
  const build = () => new paidhook.Verifier("stripe", SECRET);
  await race("construct", face, "stripe", { paidhook: build, ...construct });
  const [{ payment }] = verifier.verify(body, signedHeaders(body));
  await race("compare", face, "two payments", {
    paidhook: () => paidhook.compare(payment, payment),
  });
}

async function otherProviders(face, { Verifier }, { batch, form }) {
  const gocardless = new Verifier("gocardless", SECRET);
  const alipay = new Verifier("alipay", PEM, { account: "2021000000000042" });
  for (const [input, verifier, peers] of [
    ["gocardless-batch", gocardless, batch],
    ["alipay-form", alipay, form],
  ]) {
    const body = common.readFile(`${input}.body`);
    const signature = createHmac("sha256", SECRET).update(body).digest("hex");
    const headers = common.amongOthers("webhook-signature", signature);
    const paidhook = () => ownFields(verifier.verify(body, headers));
    await race("verify", face, input, { paidhook, ...peers(body, headers) });
  }
}

async function firstCalls(face, cwd, stripeCall) {
  const inNewProcess = (statement) => () => {
    const source = `
      const [secret, body, header] = process.argv.slice(1);
      const start = performance.now();
      ${statement};
      console.log(performance.now() - start);`;
    const body = readBody("2KB").toString();
    const given = [SECRET, body, signedHeaders(body)["stripe-signature"]];
    const options = ["--input-type=module", "-e", source];
    return 1000 * Number(execFileSync(process.execPath, [...options, ...given], { cwd }));
  };
  const subjects = mapValues(
    {
      paidhook: `const { Verifier } = await import("paidhook");
        new Verifier("stripe", secret).verify(body, { "stripe-signature": header })`,
      stripe: `const { default: Stripe } = await import("stripe"); await Stripe.webhooks.${stripeCall}`,
    },
    inNewProcess,
  );
  report("import", face, "to the first verify", await bestOf(ROUNDS, subjects));
}

// Each interface has a process of its own, so that the JIT sees one package, as it would in a shop.
const face = process.argv[2];
const paidhook = face === "wasm" ? wasmPackage() : addon;
await stripeEvents(face, paidhook, PEERS[face]);
await otherProviders(face, paidhook, PEERS[face]);
await firstCalls(face, ...PEERS[face].firstCall);
