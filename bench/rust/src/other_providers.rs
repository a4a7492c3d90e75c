//! A batch and a form, beside the checks that a Rust developer would write.

use std::collections::BTreeMap;
use std::hint::black_box;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use paidhook_inbox::core::{Options, Request, Verifier};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde::Deserialize;
use sha2::Sha256;

use crate::{body, race};

const SECRET: &str = "benchmark";
const ALIPAY_APP: &str = "2021000000000042";

#[derive(Deserialize)]
struct Batch<'a> {
    #[serde(borrow)]
    events: Vec<Event<'a>>,
}

#[derive(Deserialize)]
struct Event<'a> {
    id: &'a str,
    action: &'a str,
    links: Links<'a>,
}

#[derive(Deserialize)]
struct Links<'a> {
    payment: &'a str,
}

pub(crate) fn run() {
    batch();
    form();
}

fn batch() {
    let body = body("gocardless-batch.body").into_bytes();
    let verifier = Verifier::new(&Options::new("gocardless", SECRET)).unwrap();
    let signed = verifier.sign(&body, 0, None).unwrap();
    let headers = signed.header_pairs();
    let own = || drop(black_box(verifier.verify(&Request::new(&body, &headers), 0).unwrap()));
    let by_hand = || {
        let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(&body);
        mac.verify_slice(&const_hex::decode(headers[0].1).unwrap()).unwrap();
        for event in serde_json::from_slice::<Batch<'_>>(&body).unwrap().events {
            black_box((event.id, event.action, event.links.payment));
        }
    };
    let subjects: [(_, &dyn Fn()); 2] =
        [("paidhook", &own), ("hmac with a three-field struct", &by_hand)];
    race("verify", "gocardless-batch", body.len(), &subjects);
}

fn form() {
    let (form, pem) = (body("alipay-form.body").into_bytes(), body("alipay.pem"));
    let options =
        Options { account: Some(ALIPAY_APP.into()), ..Options::new("alipay", pem.as_str()) };
    let verifier = Verifier::new(&options).unwrap();
    let own = || drop(black_box(verifier.verify(&Request::new(&form, &[]), 0).unwrap()));

    let encoded: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    let der = BASE64_STANDARD.decode(encoded).unwrap();
    let info = spki::SubjectPublicKeyInfoRef::try_from(der.as_slice()).unwrap();
    let key =
        UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, info.subject_public_key.raw_bytes());
    let by_hand = || {
        let mut fields: BTreeMap<_, _> = form_urlencoded::parse(&form).collect();
        let signature = BASE64_STANDARD.decode(&*fields.remove("sign").unwrap()).unwrap();
        fields.remove("sign_type");
        let pairs: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
        key.verify(pairs.join("&").as_bytes(), &signature).unwrap();
        assert_eq!(fields["app_id"], ALIPAY_APP);
        black_box((&fields["notify_id"], &fields["trade_status"], &fields["total_amount"]));
    };
    // A public-key check takes about as long as hashing 40 KB.
    race("verify", "alipay-form", 40_000, &[("paidhook", &own), ("ring by hand", &by_hand)]);
}
