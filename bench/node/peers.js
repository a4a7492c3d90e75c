// What a merchant would use in paidhook's place: on Node, and on an edge runtime.

import { createHmac, createPublicKey, createSecretKey, timingSafeEqual, verify } from "node:crypto";
import { parse as parseForm } from "node:querystring";

import Stripe from "stripe";

import * as common from "./common.js";

const { SECRET, checkSignature } = common;
const { subtle } = crypto;
const encoder = new TextEncoder();
const decoder = new TextDecoder();
export const PEM = common.readFile("alipay.pem").toString();
const publicKey = createPublicKey(PEM);
const [HMAC, RSA] = ["HMAC", "RSASSA-PKCS1-v1_5"];
const webKey = (format, bytes, name) =>
  subtle.importKey(format, bytes, { name, hash: "SHA-256" }, false, ["verify"]);
const webSecret = await webKey("raw", encoder.encode(SECRET), HMAC);
const webPublicKey = await webKey("spki", publicKey.export({ type: "spki", format: "der" }), RSA);
const stripeWebCrypto = Stripe.createSubtleCryptoProvider();

function authentic(holds) {
  if (!holds) throw new Error("forged");
}

async function checkWithWebCrypto(body, headers) {
  const { time, given } = common.readSignature(headers);
  const message = Buffer.concat([Buffer.from(`${time}.`), body]);
  authentic(await subtle.verify(HMAC, webSecret, given, message));
}

const stripeFields = ({ id, data }) => [id, data.object.status, data.object.amount];
const batchFields = (text) =>
  JSON.parse(text).events.map(({ id, action, links }) => [id, action, links.payment]);

/** The text that Alipay signs, the signature, and the wanted fields. */
function readForm(form) {
  const names = Object.keys(form).filter((name) => name !== "sign" && name !== "sign_type");
  const pairs = names.sort().map((name) => `${name}=${form[name]}`);
  const fields = [form.notify_id, form.trade_status, form.total_amount];
  return [Buffer.from(pairs.join("&")), Buffer.from(form.sign, "base64"), fields];
}

/** Each interface's peers, by what they are given. */
export const PEERS = {
  Node: {
    firstCall: [".", "constructEvent(body, header, secret)"],
    construct: { "node:crypto": () => createSecretKey(SECRET, "utf8") },
    check: (body, headers) => ({
      "node:crypto": () => checkSignature(body, headers),
      stripe: () =>
        Stripe.webhooks.signature.verifyHeader(body, headers["stripe-signature"], SECRET, 300),
    }),
    read: (body, headers) => ({
      "node:crypto + JSON.parse": () => stripeFields(common.verifyAndParse(body, headers)),
      stripe: () =>
        stripeFields(Stripe.webhooks.constructEvent(body, headers["stripe-signature"], SECRET)),
    }),
    batch: (body, headers) => ({
      "node:crypto + JSON.parse"() {
        const given = Buffer.from(headers["webhook-signature"], "hex");
        authentic(timingSafeEqual(given, createHmac("sha256", common.KEY).update(body).digest()));
        return batchFields(body.toString());
      },
    }),
    form: (body) => ({
      "node:crypto + querystring"() {
        const [message, signature, fields] = readForm(parseForm(body.toString()));
        authentic(verify("sha256", message, publicKey, signature));
        return fields;
      },
    }),
  },
  wasm: {
    firstCall: [
      "wasm",
      "constructEventAsync(body, header, secret, 300, Stripe.createSubtleCryptoProvider())",
    ],
    construct: { "Web Crypto": () => webKey("raw", encoder.encode(SECRET), HMAC) },
    check: (body, headers) => ({ "Web Crypto": () => checkWithWebCrypto(body, headers) }),
    read: (body, { "stripe-signature": header }) => ({
      async "Web Crypto + JSON.parse"() {
        await checkWithWebCrypto(body, { "stripe-signature": header });
        return stripeFields(JSON.parse(decoder.decode(body)));
      },
      stripe: () =>
        Stripe.webhooks
          .constructEventAsync(body, header, SECRET, 300, stripeWebCrypto)
          .then(stripeFields),
    }),
    batch: (body, headers) => ({
      async "Web Crypto + JSON.parse"() {
        const given = Buffer.from(headers["webhook-signature"], "hex");
        authentic(await subtle.verify(HMAC, webSecret, given, body));
        return batchFields(decoder.decode(body));
      },
    }),
    form: (body) => ({
      async "Web Crypto + URLSearchParams"() {
        const form = Object.fromEntries(new URLSearchParams(decoder.decode(body)));
        const [message, signature, fields] = readForm(form);
        authentic(await subtle.verify(RSA, webPublicKey, signature, message));
        return fields;
      },
    }),
  },
};
