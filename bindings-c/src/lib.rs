//! The C ABI: a thin skin over the bridge. `README.md` has the conventions.

#![expect(
    clippy::missing_safety_doc,
    reason = "all functions share one contract, in the README: a pointer is null or valid"
)]
#![expect(
    unsafe_op_in_unsafe_fn,
    reason = "each unsafe operation here only passes on the caller's promise about a pointer"
)]

mod arguments;
mod inbox;
mod lent;
mod outcome;
mod verifier;

use std::ffi::c_char;

use arguments::text;
pub use inbox::*;
pub use lent::*;
pub use outcome::*;
use paidhook_bridge::catching;
pub use verifier::*;

/// Makes a stateless call of the bridge. The text is an envelope.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paidhook_call(
    name: *const c_char,
    name_length: usize,
    json: *const c_char,
    json_length: usize,
) -> Outcome {
    Outcome::relay(catching(|| {
        Ok(paidhook_bridge::call(
            text(name, name_length, "name")?,
            text(json, json_length, "json")?,
        ))
    }))
}
