// Each provider's official SDK, called as its documentation advises.
//
// An entry takes the secret and the verifier's options. It gives `check`, which throws or gives false
// for a request that is not authentic, and `read` where the SDK also parses the event. A request has
// `body` (a Buffer), `headers` (in lower case) and `query`.

import "@shopify/shopify-api/adapters/node";

import adyen from "@adyen/api-library";
import { verify as verifyGitHub } from "@octokit/webhooks-methods";
import { Paddle } from "@paddle/paddle-node-sdk";
import { webhooks as polar } from "@polar-sh/sdk/2026-10";
import { ApiVersion, LogSeverity, shopifyApi } from "@shopify/shopify-api";
import { AlipaySdk } from "alipay-sdk";
import { Cashfree } from "cashfree-pg";
import coinbase from "coinbase-commerce-node";
import fedapay from "fedapay";
import * as gocardless from "gocardless-nodejs/webhooks";
import mercadopago from "mercadopago";
import { SignatureValidator } from "mollie-api-typescript";
import Razorpay from "razorpay";
import { WebhooksHelper } from "square";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";

const TOLERANCE = 300;

export const SDKS = {
  adyen(secret) {
    const validator = new adyen.hmacValidator();
    const read = ({ body }) => {
      const notification = JSON.parse(body);
      const items = notification.notificationItems.map((item) => item.NotificationRequestItem);
      return items.every((item) => validator.validateHMAC(item, secret)) && notification;
    };
    return { name: "@adyen/api-library", check: read, read };
  },

  "adyen-header"(secret) {
    const validator = new adyen.hmacValidator();
    return {
      name: "@adyen/api-library",
      check: ({ body, headers }) =>
        validator.validateHMACSignature(secret, headers.hmacsignature, body.toString()),
    };
  },

  alipay(secret) {
    // It wants the merchant's private key too, which checking does not use.
    const sdk = new AlipaySdk({ appId: "1", privateKey: "unused", alipayPublicKey: secret });
    const read = ({ body }) => {
      const form = Object.fromEntries(new URLSearchParams(body.toString()));
      return sdk.checkNotifySignV2(form) && form;
    };
    return { name: "alipay-sdk", check: read, read };
  },

  cashfree(secret) {
    // The constructor would start the SDK's error reporting, which uses the network.
    const sdk = Object.assign(Object.create(Cashfree.prototype), { XClientSecret: secret });
    const read = ({ body, headers }) =>
      sdk.PGVerifyWebhookSignature(
        headers["x-webhook-signature"],
        body.toString(),
        headers["x-webhook-timestamp"],
      ).object;
    return { name: "cashfree-pg", check: read, read };
  },

  "coinbase-commerce": (secret) => ({
    name: "coinbase-commerce-node",
    check: ({ body, headers }) =>
      coinbase.Webhook.verifySigHeader(body.toString(), headers["x-cc-webhook-signature"], secret),
    read: ({ body, headers }) =>
      coinbase.Webhook.verifyEventBody(body.toString(), headers["x-cc-webhook-signature"], secret),
  }),

  fedapay: (secret) => ({
    name: "fedapay",
    check: ({ body, headers }) =>
      fedapay.WebhookSignature.verifyHeader(
        body,
        headers["x-fedapay-signature"],
        secret,
        TOLERANCE,
      ),
  }),

  github: (secret) => ({
    name: "@octokit/webhooks-methods",
    check: ({ body, headers }) =>
      verifyGitHub(secret, body.toString(), headers["x-hub-signature-256"]),
  }),

  gocardless: (secret) => ({
    name: "gocardless-nodejs",
    check: ({ body, headers }) =>
      gocardless.verifySignature(body, secret, headers["webhook-signature"]),
  }),

  mercadopago: (secret) => ({
    name: "mercadopago",
    check: ({ headers, query }) =>
      mercadopago.WebhookSignatureValidator.validate({
        xSignature: headers["x-signature"],
        xRequestId: headers["x-request-id"],
        dataId: new URLSearchParams(query).get("data.id"),
        secret,
        toleranceSeconds: TOLERANCE,
      }),
  }),

  mollie(secret) {
    const validator = new SignatureValidator(secret);
    return {
      name: "mollie-api-typescript",
      check: ({ body, headers }) =>
        validator.validatePayload(body.toString(), headers["x-mollie-signature"]?.split(", ")),
    };
  },

  paddle(secret) {
    const { webhooks } = new Paddle("unused");
    return {
      name: "@paddle/paddle-node-sdk",
      check: ({ body, headers }) =>
        webhooks.isSignatureValid(body.toString(), secret, headers["paddle-signature"]),
    };
  },

  polar(secret) {
    const read = ({ body, headers }) => polar.validateEvent(body, headers, secret);
    // It goes on to parse the event and look up its type, which says nothing about the signature.
    const verdict = (error) =>
      error instanceof polar.PolarWebhookError &&
      !(error instanceof polar.PolarWebhookVerificationError);
    return { name: "@polar-sh/sdk", check: (request) => read(request).catch(verdict), read };
  },

  razorpay: (secret) => ({
    name: "razorpay",
    check: ({ body, headers }) =>
      Razorpay.validateWebhookSignature(body, headers["x-razorpay-signature"], secret),
  }),

  shopify(secret) {
    const { webhooks } = shopifyApi({
      apiKey: "unused",
      apiSecretKey: secret,
      apiVersion: ApiVersion.October26,
      hostName: "shop.example",
      isEmbeddedApp: false,
      logger: { level: LogSeverity.Error },
    });
    return {
      name: "@shopify/shopify-api",
      async check({ body, headers }) {
        const rawRequest = { method: "POST", url: "/", headers };
        return (await webhooks.validate({ rawBody: body.toString(), rawRequest })).valid;
      },
    };
  },

  square: (secret, { url }) => ({
    name: "square",
    check: ({ body, headers }) =>
      WebhooksHelper.verifySignature({
        requestBody: body.toString(),
        signatureHeader: headers["x-square-hmacsha256-signature"],
        signatureKey: secret,
        notificationUrl: url,
      }),
  }),

  "standard-webhooks"(secret) {
    const webhook = new Webhook(secret);
    return {
      name: "standardwebhooks",
      check: ({ body, headers }) => webhook.verify(body, headers, { jsonParse: false }),
    };
  },

  stripe: (secret) => ({
    name: "stripe",
    check: ({ body, headers }) =>
      Stripe.webhooks.signature.verifyHeader(body, headers["stripe-signature"], secret, TOLERANCE),
    read: ({ body, headers }) =>
      Stripe.webhooks.constructEvent(body, headers["stripe-signature"], secret),
  }),
};
