//! Checks signatures.

pub(crate) mod cipher;
pub(crate) mod coverage;
mod key;
mod rsa;
mod time;

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use sha2::{Digest, Sha256};
use smallvec::SmallVec;

pub(crate) use key::Key;
use time::SignedTime;

use crate::profile::{Algorithm, Encoding, Profile};
use crate::template::{Compiler, Input, Scope, Template, Variable};
use crate::{Code, Error, Result};

const MAX_SIGNATURES: usize = 32;
/// Each of these costs a pass over the body for each key.
const MAX_PUBLIC_KEY_SIGNATURES: usize = 8;
const MAX_SIGNATURE_TEXT: usize = 8192;

/// A decoded signature.
type Tag = SmallVec<u8, 64>;

/// The compiled `signature` and `timestamp` parts of a profile.
pub(crate) struct Scheme {
    pub(crate) from: Template,
    pub(crate) separator: Option<u8>,
    pub(crate) encoding: Encoding,
    /// The profile's own algorithm, and then each of `signature.other_keys`.
    pub(crate) methods: Vec<Method>,
    /// The usual message, and then the others.
    pub(crate) messages: Vec<Template>,
    /// What each message is made of.
    signed: Vec<Vec<Input>>,
    pub(crate) timestamp: Option<SignedTime>,
    /// Whether the body must be parsed to check the signature.
    pub(crate) reads_body: bool,
}

/// An algorithm, and what its signatures start with.
pub(crate) struct Method {
    algorithm: Algorithm,
    pub(crate) prefixes: Vec<String>,
}

impl Scheme {
    pub(crate) fn compile(profile: &Profile, compiler: &mut Compiler<'_>) -> Result<Self> {
        let signature = &profile.signature;
        let start = compiler.inputs.len();
        let (mut messages, mut signed) = (Vec::new(), Vec::new());
        let usual = signature.message.as_deref().unwrap_or("{@body}");
        for text in [usual].into_iter().chain(signature.other_messages.iter().map(String::as_str)) {
            let text = coverage::check_message(profile, text)?;
            let (message, inputs) = compiler.recording(|compiler| compiler.template(text))?;
            messages.push(message);
            signed.push(inputs);
        }
        let own = Method { algorithm: signature.algorithm, prefixes: signature.prefix.to_vec() };
        let others = signature
            .other_keys
            .iter()
            .map(|other| Method { algorithm: other.algorithm, prefixes: other.prefix.to_vec() });
        let time = profile.timestamp.as_ref();
        Ok(Self {
            timestamp: time.map(|time| SignedTime::compile(time, compiler)).transpose()?,
            from: compiler.template(&signature.from)?,
            separator: signature.separator.map(ascii).transpose()?,
            encoding: signature.encoding,
            methods: [own].into_iter().chain(others).collect(),
            messages,
            signed,
            reads_body: compiler.inputs[start..].iter().any(|input| input.slot().is_some()),
        })
    }

    /// Accepts a request that one of `keys` signed within `tolerance` seconds of `now`.
    pub(crate) fn check(
        &self,
        keys: &[Key],
        scope: Scope<'_>,
        now: i64,
        tolerance: u32,
    ) -> Result<()> {
        self.with_proof(scope, |proof, timestamp| {
            let time = self.timestamp.as_ref().map(|time| time.seconds(timestamp)).transpose()?;
            let variables = [(Variable::Timestamp, timestamp)];
            self.find_match(keys, proof, Scope { variables: &variables, ..scope })?;
            // Checked last, so that this error is only ever raised for an authentic request.
            time.map_or(Ok(()), |signed_at| time::check_skew(signed_at, now, tolerance))
        })
    }

    /// Calls `then` with the proof and the signed time's text, which is empty if there is none.
    pub(crate) fn with_proof<T>(
        &self,
        scope: Scope<'_>,
        then: impl FnOnce(&str, &str) -> Result<T>,
    ) -> Result<T> {
        let proof = required(&self.from, scope)?;
        let Some(time) = &self.timestamp else { return then(&proof, "") };
        match &time.from {
            Some(from) => then(&proof, time.find(entries(&required(from, scope)?, None))?),
            None => then(&proof, time.find(entries(&proof, self.separator))?),
        }
    }

    /// Whether the signed text is a form's sorted fields.
    pub(crate) fn signs_sorted_form(&self) -> bool {
        self.signed.iter().flatten().any(|input| *input == Input::SortedForm)
    }

    fn find_match(&self, keys: &[Key], proof: &str, scope: Scope<'_>) -> Result<()> {
        let mut well_formed = false;
        for (index, method) in self.methods.iter().enumerate() {
            let mut own_keys = keys.iter().filter(|key| key.method == index).peekable();
            let mut offered = SmallVec::new();
            if own_keys.peek().is_some() {
                self.collect_offered(method, proof, &mut offered)?;
            }
            well_formed |= !offered.is_empty();
            for key in own_keys.take_while(|_| !offered.is_empty()) {
                for message in &self.messages {
                    if key.made_any(&offered, message, scope)? {
                        return Ok(());
                    }
                }
            }
        }
        if !well_formed {
            let place = self.from.describe();
            return Err(malformed(format!("{place} holds no signature in the provider's form")));
        }
        Err(Error::new(
            Code::SignatureMismatch,
            "the signature does not match; check the secret, and that the body is the raw bytes",
        ))
    }

    /// Collects the well-formed signatures in `proof`. Entries of other kinds are skipped.
    fn collect_offered(
        &self,
        method: &Method,
        proof: &str,
        tags: &mut SmallVec<Tag, 2>,
    ) -> Result<()> {
        let (length, limit) = match method.algorithm {
            Algorithm::HmacSha256 | Algorithm::Sha256 => (Some(32), MAX_SIGNATURES),
            Algorithm::HmacSha512 | Algorithm::Sha512 => (Some(64), MAX_SIGNATURES),
            Algorithm::Ed25519 => (Some(64), MAX_PUBLIC_KEY_SIGNATURES),
            Algorithm::RsaSha256 => (None, MAX_PUBLIC_KEY_SIGNATURES),
            Algorithm::Token | Algorithm::StoredToken | Algorithm::None => {
                // Comparing digests hides the token's length.
                tags.push(Tag::from(Sha256::digest(proof).as_slice()));
                return Ok(());
            }
        };
        for entry in entries(proof, self.separator) {
            let spelled = match method.prefixes.as_slice() {
                [] => Some(entry),
                prefixes => prefixes.iter().find_map(|prefix| entry.strip_prefix(prefix.as_str())),
            };
            tags.extend(spelled.and_then(|spelled| {
                match length {
                    Some(length) => decode_tag(self.encoding, spelled, length),
                    None => decode(self.encoding, spelled)
                        .filter(|tag| rsa::LENGTHS.contains(&tag.len()))
                        .map(Tag::from_vec),
                }
            }));
            if tags.len() > limit {
                return Err(malformed(format!("there are over {limit} signatures")));
            }
        }
        Ok(())
    }
}

fn ascii(separator: char) -> Result<u8> {
    let byte = u8::try_from(separator).ok().filter(u8::is_ascii);
    byte.ok_or_else(|| Error::config("provider: `signature.separator` must be ASCII"))
}

pub(crate) fn required<'a>(from: &'a Template, scope: Scope<'a>) -> Result<Cow<'a, str>> {
    match from.text(scope) {
        None => Err(from.missing()),
        Some(text) if text.len() > MAX_SIGNATURE_TEXT => {
            Err(malformed(format!("{} is over {MAX_SIGNATURE_TEXT} bytes", from.describe())))
        }
        Some(text) => Ok(text),
    }
}

/// The entries of a list. A comma also parts them, since that joins repeated headers, except in a
/// list that is parted by spaces, whose entries may hold commas.
fn entries(list: &str, separator: Option<u8>) -> impl Iterator<Item = &str> {
    let separator = separator.unwrap_or(b',');
    let joiner = if separator == b' ' { separator } else { b',' };
    let mut rest = Some(list);
    // `str::split` costs a third as much as the HMAC of a small body.
    std::iter::from_fn(move || {
        let text = rest?;
        let end = memchr::memchr2(separator, joiner, text.as_bytes()).unwrap_or(text.len());
        rest = text.get(end + 1..);
        let entry = text[..end].trim_ascii();
        Some(entry.strip_suffix(',').unwrap_or(entry))
    })
}

fn decode(encoding: Encoding, spelled: &str) -> Option<Vec<u8>> {
    match encoding {
        Encoding::Text => Some(spelled.as_bytes().to_vec()),
        Encoding::Hex => const_hex::decode(spelled).ok(),
        Encoding::Base64 => STANDARD_PAD_INDIFFERENT.decode(spelled).ok(),
    }
}

/// Like [`decode`], for a known length and with no allocation.
fn decode_tag(encoding: Encoding, spelled: &str, length: usize) -> Option<Tag> {
    let mut tag = [0; 64];
    let decoded = match encoding {
        // The length check also keeps out the `0x` prefix that the decoder allows.
        Encoding::Hex if spelled.len() == length * 2 => {
            const_hex::decode_to_slice(spelled, &mut tag[..length]).ok().map(|()| length)
        }
        Encoding::Base64 => STANDARD_PAD_INDIFFERENT.decode_slice(spelled, &mut tag).ok(),
        Encoding::Hex | Encoding::Text => None,
    };
    (decoded == Some(length)).then(|| Tag::from(&tag[..length]))
}

fn malformed(message: impl Into<String>) -> Error {
    Error::new(Code::MalformedSignature, message)
}
