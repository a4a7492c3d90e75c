//! Layer 1, beside what a Rust developer would write with `hmac` and `serde_json`.

use std::hint::black_box;

use hmac::{Hmac, KeyInit, Mac};
use paidhook_inbox::core::{Options, Request, Verifier, compare};
use serde::Deserialize;
use sha2::Sha256;

use crate::{body, race};

const SECRET: &str = "whsec_benchmark";
const NOW: i64 = 1_800_000_000;
const BY_HAND: &str = "hmac by hand";

#[derive(Deserialize)]
struct Event<'a> {
    id: &'a str,
    data: Data<'a>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    object: Intent<'a>,
}

#[derive(Deserialize)]
struct Intent<'a> {
    status: &'a str,
    amount: u64,
}

pub(crate) fn run() {
    let options = Options::new("stripe", SECRET);
    let verifier = Verifier::new(&options).unwrap();
    let by_hand = || drop(black_box(Hmac::<Sha256>::new_from_slice(black_box(SECRET.as_bytes()))));
    race(
        "construct",
        "stripe",
        300,
        &[("paidhook", &|| drop(black_box(Verifier::new(&options)))), (BY_HAND, &by_hand)],
    );

    for name in ["0.3KB", "2KB", "3KB-real", "5KB-pretty", "10KB-escapes-last", "100KB", "1MiB"] {
        let body = body(&format!("{name}.json")).into_bytes();
        let signed = verifier.sign(&body, NOW, None).unwrap();
        let others: Vec<_> = (1..30).map(|number| format!("x-forwarded-{number}")).collect();
        let mut headers: Vec<_> =
            others.iter().map(|name| (name.as_bytes(), b"value".as_slice())).collect();
        headers.extend(signed.header_pairs());
        let request = Request::new(&body, &headers);

        let check = || assert!(check_by_hand(black_box(&request)).is_some());
        let hash = || _ = black_box(ring::digest::digest(&ring::digest::SHA256, &body));
        let own = || verifier.verify_signature(black_box(&request), NOW).unwrap();
        race(
            "verify_signature",
            name,
            body.len(),
            &[("paidhook", &own), (BY_HAND, &check), ("limit: SHA-256", &hash)],
        );

        let typed = || {
            check();
            let event: Event<'_> = serde_json::from_slice(&body).unwrap();
            black_box((event.id, event.data.object.status, event.data.object.amount));
        };
        let tree = || {
            check();
            black_box(serde_json::from_slice::<serde_json::Value>(&body).unwrap());
        };
        let own = || drop(black_box(verifier.verify(black_box(&request), NOW).unwrap()));
        let peers = ["hmac with a three-field struct", "hmac with serde_json::Value"];
        race(
            "verify",
            name,
            body.len(),
            &[("paidhook", &own), (peers[0], &typed), (peers[1], &tree), ("limit: SHA-256", &hash)],
        );

        if name == "2KB" {
            let forged = Request::new(&body[1..], &headers);
            let own = || assert!(verifier.verify(&forged, NOW).is_err());
            race(
                "rejection",
                name,
                body.len(),
                &[("paidhook", &own), (BY_HAND, &|| assert!(check_by_hand(&forged).is_none()))],
            );
            let payment = verifier.verify(&request, NOW).unwrap().remove(0).payment.unwrap();
            race(
                "compare",
                "two payments",
                30,
                &[("paidhook", &|| {
                    _ = black_box(compare(black_box(&payment), black_box(&payment)))
                })],
            );
        }
    }
}

fn check_by_hand(request: &Request<'_>) -> Option<()> {
    let (_, header) =
        request.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(b"stripe-signature"))?;
    let entry = |prefix| {
        str::from_utf8(header).ok()?.split(',').find_map(|entry| entry.strip_prefix(prefix))
    };
    let (time, signature) = (entry("t=")?, const_hex::decode(entry("v1=")?).ok()?);
    let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes())
        .ok()?
        .chain_update(time)
        .chain_update(".")
        .chain_update(request.body);
    mac.verify_slice(&signature)
        .ok()
        .filter(|()| time.parse().is_ok_and(|time: i64| (NOW - time).abs() <= 300))
}
