import { v } from "convex/values";
import { Payment, compare, lookupRequest, readLookup } from "paidhook";

import { internal } from "./_generated/api";
import type { Doc } from "./_generated/dataModel";
import type { MutationCtx } from "./_generated/server";
import { internalAction, internalMutation } from "./_generated/server";

const MINUTE = 60_000;
/** Each wait is twice the last, so the final check comes after about three days. */
const CHECKS = 12;

/** Call it from your checkout, with the id that Moneroo gave the payment. */
export const expect = internalMutation({
  args: { reference: v.string(), paymentId: v.string(), amount: v.string(), currency: v.string() },
  handler: async (ctx, order): Promise<void> => {
    if (await orderOf(ctx, order.paymentId)) throw new Error("this payment has an order already");
    await ctx.db.insert("orders", { ...order, status: "open" });
    await checkAfter(ctx, MINUTE, order.paymentId, 1);
  },
});

/** One transaction deduplicates an event, keeps the newer state, and schedules the lookup. */
export const record = internalMutation({
  args: { eventId: v.string(), state: v.string() },
  handler: async (ctx, { eventId, state }): Promise<void> => {
    const seen = ctx.db.query("events").withIndex("by_event", (q) => q.eq("eventId", eventId));
    if (await seen.first()) return;
    await ctx.db.insert("events", { eventId });

    const incoming = Payment.fromJson(state);
    const stored = await ctx.db
      .query("payments")
      .withIndex("by_payment", (q) => q.eq("paymentId", incoming.id))
      .unique();
    const verdict = stored ? compare(Payment.fromJson(stored.state), incoming) : "newer";
    if (verdict === "older" || verdict === "same") return;
    if (!stored) await ctx.db.insert("payments", { paymentId: incoming.id, state });
    else if (verdict === "newer") await ctx.db.patch("payments", stored._id, { state });
    await checkAfter(ctx, 0, incoming.id, 0);
  },
});

/** Convex retries a mutation but not an action, so this one schedules each attempt. */
export const check = internalMutation({
  args: { paymentId: v.string(), round: v.number() },
  handler: async (ctx, { paymentId, round }): Promise<void> => {
    if ((await orderOf(ctx, paymentId))?.status !== "open") return;
    await ctx.scheduler.runAfter(0, internal.payments.confirm, { paymentId });
    if (round < CHECKS) await checkAfter(ctx, MINUTE * 2 ** round, paymentId, round + 1);
  },
});

/** Asks Moneroo. An API error throws, which leaves the order open for the next check. */
export const confirm = internalAction({
  args: { paymentId: v.string() },
  handler: async (ctx, { paymentId }): Promise<void> => {
    const options = {
      apiKey: process.env.MONEROO_API_KEY,
      apiUrl: process.env.MONEROO_API_URL,
      paymentId,
    };
    const { url, ...request } = lookupRequest("moneroo", options);
    const reply = await fetch(url, request);
    for (const payment of readLookup("moneroo", reply.status, await reply.arrayBuffer(), options)) {
      await ctx.runMutation(internal.payments.settle, { state: payment.toJson() });
    }
  },
});

/** Marks the order and ships it in one transaction, so it ships once. */
export const settle = internalMutation({
  args: { state: v.string() },
  handler: async (ctx, { state }): Promise<void> => {
    const payment = Payment.fromJson(state);
    const order = await orderOf(ctx, payment.id);
    if (order?.status !== "open") return;
    if (payment.covers(order.amount, order.currency)) {
      await ctx.db.patch("orders", order._id, { status: "paid" });
      await ctx.db.insert("shipments", { reference: order.reference });
    } else if (payment.status === "paid") {
      await ctx.db.patch("orders", order._id, { status: "review" });
    }
  },
});

function orderOf(ctx: MutationCtx, paymentId: string): Promise<Doc<"orders"> | null> {
  return ctx.db
    .query("orders")
    .withIndex("by_payment", (q) => q.eq("paymentId", paymentId))
    .unique();
}

async function checkAfter(
  ctx: MutationCtx,
  wait: number,
  paymentId: string,
  round: number,
): Promise<void> {
  await ctx.scheduler.runAfter(wait, internal.payments.check, { paymentId, round });
}
