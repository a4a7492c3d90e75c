//! Authentic bodies whose obvious reading is wrong.

use paidhook_core::{Code, Options, Payment, Request, Secret, Verifier};
use serde_json::{Value, json};

fn payment(options: &Options, body: &[u8]) -> Result<Payment, Code> {
    let verifier = Verifier::new(options).unwrap();
    let signed = verifier.sign(body, 0, None).unwrap();
    let events = verifier.verify(&Request::new(&signed.body, &signed.header_pairs()), 0);
    Ok(events.map_err(|error| error.code)?.remove(0).payment.unwrap())
}

fn read(provider: &str, body: &Value) -> Payment {
    payment(&Options::new(provider, "secret"), body.to_string().as_bytes()).unwrap()
}

#[test]
fn a_connected_stripe_account_cannot_name_the_platforms_order() {
    let intent = json!({ "object": "payment_intent", "id": "pi_1", "status": "succeeded", "metadata": { "order_id": "A" } });
    let body =
        json!({ "id": "evt_1", "account": "acct_other", "data": { "object": intent } }).to_string();
    let reference_for = |account: Option<&str>| {
        let options =
            Options { account: account.map(str::to_owned), ..Options::new("stripe", "secret") };
        payment(&options, body.as_bytes()).map(|payment| payment.reference)
    };
    assert_eq!(reference_for(None), Ok(None));
    assert_eq!(reference_for(Some("acct_other")), Ok(Some("A".into())));
    assert_eq!(reference_for(Some("acct_mine")), Err(Code::SignatureMismatch));
}

#[test]
fn a_downgrade_is_readable_and_states_no_amount() {
    let totals = json!({ "total": "-1500", "subtotal": "-1500", "grand_total": "-1500" });
    let transaction = json!({ "id": "txn_1", "status": "completed", "currency_code": "USD", "details": { "totals": totals } });
    assert_eq!(read("paddle", &json!({ "event_id": "e", "data": transaction })).amount, None);
}

#[test]
fn alipay_states_its_currency_and_a_field_cannot_swallow_the_next() {
    let key = include_str!("../../vectors/keys/provider.pem");
    let options = Options { account: Some("1".to_owned()), ..Options::new("alipay", key) };
    let form = "app_id=1&notify_type=trade_status_sync&trade_no=t&trade_status=TRADE_SUCCESS&total_amount=100&trans_currency=JPY";
    let read = |id: &str| {
        payment(&options, format!("{form}&notify_id={id}").as_bytes())
            .map(|payment| payment.currency)
    };
    assert_eq!(read("N1"), Ok(Some("JPY".into())));
    assert_eq!(read("N1%26notify_time%3Dnow"), Err(Code::MalformedBody));
}

#[test]
fn a_public_key_given_as_bytes_never_becomes_an_hmac_key() {
    let options = Options::new("standard-webhooks", Secret::from_bytes(b"whpk_AAAA\n"));
    assert!(Verifier::new(&options).unwrap_err().message.contains("must be text"));
}
