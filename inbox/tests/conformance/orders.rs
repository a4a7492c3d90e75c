//! Money that must not be swallowed or waved through.

use paidhook_inbox::{Expectation, JobKind, OrderStatus, Reason, WorkOptions};
use serde_json::{Value, json};

use crate::shop::{START, Shop, event, intent, on_every_store, on_sqlite, refunded, succeeded};

fn second_payment(order: &str) -> Value {
    let mut body = succeeded("second");
    body["data"]["object"]["metadata"]["order_id"] = order.into();
    body
}

fn fulfilled_by_reference(url: &str) -> Shop {
    let shop = Shop::stripe(url);
    shop.inbox.expect(Expectation::new("shop", "A", "50".parse().unwrap(), "USD")).wait().unwrap();
    shop.deliver(&succeeded("A"));
    assert_eq!(shop.fulfil(), ["A"]);
    shop
}

#[test]
fn a_payment_after_fulfilment_and_a_refund_is_reviewed() {
    on_sqlite(|url| {
        let shop = fulfilled_by_reference(url);
        shop.deliver(&refunded("A"));
        shop.inbox.dismiss(&shop.inbox.reviews(1).wait().unwrap()[0].key, "").wait().unwrap();
        shop.deliver(&second_payment("A"));
        shop.deliver(&event("evt_later", "any", intent("A", "succeeded")));
        assert_eq!((shop.fulfil().len(), shop.reasons()), (0, vec![Reason::SecondPayment]));
    });
}

#[test]
fn refunding_the_first_of_two_payments_puts_the_order_right() {
    on_sqlite(|url| {
        let shop = fulfilled_by_reference(url);
        shop.deliver(&second_payment("A"));
        assert_eq!(shop.reasons(), [Reason::SecondPayment]);
        shop.deliver(&refunded("A"));
        assert_eq!((shop.fulfil().len(), shop.reasons()), (0, vec![]));
    });
}

#[test]
fn a_payment_that_needs_no_order_still_waits_for_its_checkout() {
    on_sqlite(|url| {
        let shop = Shop::open(
            url,
            json!({ "provider": "stripe", "require_order": false }),
            json!({ "test_clock": START }),
        );
        let expectation = Expectation::new("shop", "A", "500".parse().unwrap(), "USD");
        shop.inbox
            .expect(Expectation { payment_id: Some("cs_1".into()), ..expectation })
            .wait()
            .unwrap();
        for order in ["A", "link"] {
            let mut nameless = succeeded(order);
            nameless["data"]["object"]["metadata"].take();
            shop.deliver(&nameless);
        }
        let session = json!({
            "object": "checkout.session", "id": "cs_1", "payment_intent": "pi_A",
            "payment_status": "paid", "amount_total": 5000, "currency": "usd",
        });
        shop.deliver(&event("evt_cs", "checkout.session.completed", session));
        shop.advance(600.0);
        assert_eq!(
            (shop.fulfil(), shop.reasons()),
            (vec!["pi_link".to_owned()], vec![Reason::Underpaid])
        );
    });
}

#[test]
fn naming_the_order_of_an_unmatched_payment_does_not_waive_its_price() {
    on_sqlite(|url| {
        let shop = Shop::stripe(url);
        shop.deliver(&succeeded("unknown"));
        shop.inbox
            .expect(Expectation::new("shop", "B", "500".parse().unwrap(), "USD"))
            .wait()
            .unwrap();
        shop.advance(600.0);
        shop.fulfil();
        shop.inbox
            .approve(&shop.inbox.reviews(1).wait().unwrap()[0].key, "", Some("B"))
            .wait()
            .unwrap();
        assert_eq!(
            (shop.status_of("B"), shop.reasons()),
            (OrderStatus::Review, vec![Reason::Underpaid])
        );
    });
}

#[test]
fn a_price_that_the_provider_cannot_charge_is_refused() {
    let cases = [
        ("stripe", "12.012", "usd", false),
        ("stripe", "0.30000000000000004", "USD", false),
        ("stripe", "49.99", "XOF", false),
        ("stripe", "12.0100", "USD", true),
        ("stripe", "12.012", "KWD", true),
        // Stripe counts krónur in hundredths, although ISO 4217 gives them no decimals.
        ("stripe", "5.50", "ISK", true),
        ("stripe", "0.000001", "USDC", true),
        // It states amounts as decimals, of any length.
        ("cashfree", "12.012", "USD", true),
    ];
    for (provider, amount, currency, payable) in cases {
        on_sqlite(|url| {
            let shop = Shop::open(url, json!({ "provider": provider }), json!({}));
            let expectation = Expectation::new("shop", "A", amount.parse().unwrap(), currency);
            let refusal = shop.inbox.expect(expectation).wait().err();
            assert_eq!(refusal.is_none(), payable, "{amount} {currency}: {refusal:?}");
            assert!(refusal.is_none_or(|error| error.message.contains("round it")));
        });
    }
}

#[test]
fn a_price_in_cents_is_named_as_the_cause() {
    on_sqlite(|url| {
        let shop = Shop::stripe(url);
        shop.inbox
            .expect(Expectation::new("shop", "A", "5000".parse().unwrap(), "USD"))
            .wait()
            .unwrap();
        shop.deliver(&succeeded("A"));
        let detail = shop.inbox.reviews(1).wait().unwrap().remove(0).detail;
        assert_eq!(detail, "paid 50.00 of 5000 USD; `expect` takes major units, not cents");
    });
}

#[test]
fn a_sandbox_order_does_not_share_its_key_with_the_live_one() {
    let keys = std::cell::RefCell::new(Vec::new());
    for sandbox in [false, false, true] {
        on_sqlite(|url| {
            let shop =
                Shop::open(url, json!({ "provider": "stripe", "sandbox": sandbox }), json!({}));
            let mut paid = succeeded("A");
            paid["livemode"] = (!sandbox).into();
            shop.expect("A");
            shop.deliver(&paid);
            keys.borrow_mut()
                .push(shop.work_with(WorkOptions::new([JobKind::Paid]), None).remove(0).key);
        });
    }
    let keys = keys.into_inner();
    assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

#[test]
fn a_checkout_and_its_payment_are_listed_as_one() {
    on_sqlite(|url| {
        let shop = Shop::stripe(url);
        let expectation = Expectation::new("shop", "A", "50".parse().unwrap(), "USD");
        shop.inbox
            .expect(Expectation { payment_id: Some("cs_1".into()), ..expectation })
            .wait()
            .unwrap();
        let ids = || -> Vec<_> {
            let payments = shop.inbox.order("A").wait().unwrap().unwrap().payments;
            payments.into_iter().map(|payment| payment.id).collect()
        };
        let mut session = json!({
            "object": "checkout.session", "id": "cs_1", "payment_status": "unpaid",
            "amount_total": 5000, "currency": "usd",
        });
        shop.deliver(&event("evt_1", "any", session.clone()));
        assert_eq!(ids(), ["cs_1"]);
        session["payment_intent"] = "pi_A".into();
        shop.deliver(&event("evt_2", "checkout.session.completed", session));
        assert_eq!(ids(), ["pi_A"]);
    });
}

#[test]
fn status_follows_each_job_and_review() {
    on_every_store(|url| {
        let shop = Shop::stripe(url);
        let gauges = || {
            let now = shop.inbox.status().wait().unwrap();
            [now.open_orders, now.waiting_jobs, now.held_jobs, now.dead_letters, now.open_reviews]
        };
        shop.expect("open");
        ["A", "B", "C"].iter().for_each(|order| shop.pay(order));
        assert_eq!(gauges(), [1, 3, 0, 0, 0]);
        shop.deliver(&refunded("C"));
        assert_eq!(gauges(), [1, 2, 1, 0, 1]);
        let once = WorkOptions { max_attempts: 1, ..WorkOptions::new([JobKind::Paid]) };
        let dead = shop.work_with(once, Some("out of stock"));
        assert_eq!(gauges(), [1, 0, 1, 2, 1]);
        shop.inbox.replay(&dead[0].key).wait().unwrap();
        shop.inbox.approve(&shop.inbox.reviews(1).wait().unwrap()[0].key, "", None).wait().unwrap();
        assert_eq!(gauges(), [1, 2, 0, 1, 0]);
        assert_eq!(shop.fulfil().len(), 2);
        assert_eq!(gauges(), [1, 0, 0, 1, 0]);
    });
}
