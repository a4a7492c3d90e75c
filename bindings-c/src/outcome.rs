//! What a function returns: a fixed code and a text.

use std::ffi::c_char;
use std::mem::ManuallyDrop;

use paidhook_bridge::core::{Code, Error, Result, from_json};
use paidhook_bridge::{encode_error, envelope};
use serde::Deserialize;

// These numbers never change, and a retired one is never used again.

/// The call worked.
pub const PAIDHOOK_OK: i32 = 0;
/// A header or field that the proof needs is absent.
pub const PAIDHOOK_MISSING_SIGNATURE: i32 = 10;
/// The signature or its timestamp is not in the provider's form.
pub const PAIDHOOK_MALFORMED_SIGNATURE: i32 = 11;
/// No configured secret made this signature.
pub const PAIDHOOK_SIGNATURE_MISMATCH: i32 = 12;
/// The signed time is too far from `now`.
pub const PAIDHOOK_TIMESTAMP_OUTSIDE_TOLERANCE: i32 = 13;
/// The body is over `max_body`.
pub const PAIDHOOK_BODY_TOO_LARGE: i32 = 14;
/// The body cannot be read as the provider's events.
pub const PAIDHOOK_MALFORMED_BODY: i32 = 15;
/// An option, secret or profile is wrong.
pub const PAIDHOOK_INVALID_CONFIG: i32 = 20;
/// An argument is wrong.
pub const PAIDHOOK_INVALID_ARGUMENT: i32 = 30;
/// The order, review or job does not exist.
pub const PAIDHOOK_NOT_FOUND: i32 = 31;
/// The call contradicts what is stored.
pub const PAIDHOOK_CONFLICT: i32 = 32;
/// The job has passed to another worker.
pub const PAIDHOOK_LEASE_LOST: i32 = 33;
/// The database cannot be reached or written just now.
pub const PAIDHOOK_STORE_UNAVAILABLE: i32 = 40;
/// The database is corrupt, newer, or not paidhook's.
pub const PAIDHOOK_STORE_UNUSABLE: i32 = 41;
/// The provider's API gave no usable answer.
pub const PAIDHOOK_LOOKUP_FAILED: i32 = 50;
/// The provider's API refused the credentials.
pub const PAIDHOOK_LOOKUP_DENIED: i32 = 51;
/// The provider's API asked for fewer requests.
pub const PAIDHOOK_LOOKUP_THROTTLED: i32 = 52;
/// A defect in paidhook, such as a panic.
pub const PAIDHOOK_INTERNAL: i32 = 90;

/// A code and a text. Pass each one, unchanged, to `paidhook_free`.
#[repr(C)]
pub struct Outcome {
    /// `PAIDHOOK_OK` or an error code.
    pub code: i32,
    /// UTF-8, with a NUL after it. It is never null.
    pub text: *mut c_char,
    /// The bytes in `text`, without that NUL.
    pub length: usize,
    /// For `paidhook_free`. If it is 0, there is nothing to free.
    pub capacity: usize,
}

/// Frees a result. One that is all zeros is left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paidhook_free(result: Outcome) {
    if result.capacity != 0 {
        drop(Vec::from_raw_parts(result.text.cast::<u8>(), 0, result.capacity));
    }
}

impl Outcome {
    /// The text as it is, or a compact error.
    pub(crate) fn compact(result: Result<String>) -> Self {
        match result {
            Ok(text) => Self::new(PAIDHOOK_OK, text),
            Err(error) => Self::new(number(error.code), encode_error(&error)),
        }
    }

    /// Puts JSON or an error into an envelope.
    pub(crate) fn envelope(result: Result<String>) -> Self {
        let code = result.as_ref().map_or_else(|error| number(error.code), |_| PAIDHOOK_OK);
        Self::new(code, envelope(result))
    }

    /// Passes on an envelope that the bridge made.
    pub(crate) fn relay(result: Result<String>) -> Self {
        #[derive(Deserialize)]
        struct Failure {
            error: Error,
        }
        Self::envelope(match result {
            Ok(text) if text.starts_with(r#"{"ok""#) => return Self::new(PAIDHOOK_OK, text),
            Ok(text) => from_json(&text, Code::Internal).and_then(|Failure { error }| Err(error)),
            Err(error) => Err(error),
        })
    }

    fn new(code: i32, mut text: String) -> Self {
        let length = text.len();
        if length == 0 {
            return Self { code, text: c"".as_ptr().cast_mut(), length, capacity: 0 };
        }
        text.push('\0');
        let mut bytes = ManuallyDrop::new(text.into_bytes());
        Self { code, text: bytes.as_mut_ptr().cast(), length, capacity: bytes.capacity() }
    }
}

fn number(code: Code) -> i32 {
    match code {
        Code::MissingSignature => PAIDHOOK_MISSING_SIGNATURE,
        Code::MalformedSignature => PAIDHOOK_MALFORMED_SIGNATURE,
        Code::SignatureMismatch => PAIDHOOK_SIGNATURE_MISMATCH,
        Code::TimestampOutsideTolerance => PAIDHOOK_TIMESTAMP_OUTSIDE_TOLERANCE,
        Code::BodyTooLarge => PAIDHOOK_BODY_TOO_LARGE,
        Code::MalformedBody => PAIDHOOK_MALFORMED_BODY,
        Code::InvalidConfig => PAIDHOOK_INVALID_CONFIG,
        Code::InvalidArgument => PAIDHOOK_INVALID_ARGUMENT,
        Code::NotFound => PAIDHOOK_NOT_FOUND,
        Code::Conflict => PAIDHOOK_CONFLICT,
        Code::LeaseLost => PAIDHOOK_LEASE_LOST,
        Code::StoreUnavailable => PAIDHOOK_STORE_UNAVAILABLE,
        Code::StoreUnusable => PAIDHOOK_STORE_UNUSABLE,
        Code::LookupFailed => PAIDHOOK_LOOKUP_FAILED,
        Code::LookupDenied => PAIDHOOK_LOOKUP_DENIED,
        Code::LookupThrottled => PAIDHOOK_LOOKUP_THROTTLED,
        Code::Internal => PAIDHOOK_INTERNAL,
    }
}
