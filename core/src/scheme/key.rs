//! Turns secrets into keys, which check and make signatures.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use ring::signature::{
    ED25519, Ed25519KeyPair, KeyPair, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey,
    VerificationAlgorithm,
};
use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::{Tag, decode, rsa};
use crate::profile::{Algorithm, Encoding, Profile};
use crate::secret::Form;
use crate::template::{Scope, Template};
use crate::{Error, Result, Secret};

const MAX_SECRETS: usize = 16;

type Wiped = Zeroizing<Vec<u8>>;

/// A secret that is ready for use.
#[derive(Clone)]
pub(crate) struct Key {
    /// Which of the scheme's methods it belongs to.
    pub(crate) method: usize,
    /// False for a second reading of one secret, which is accepted and never signs.
    pub(crate) usual: bool,
    material: Material,
}

/// HMAC keys are kept as keyed state, which saves two hash blocks on every call.
#[derive(Clone)]
enum Material {
    HmacSha256(Hmac<Sha256>),
    HmacSha512(Box<Hmac<Sha512>>),
    Sha256(Wiped),
    Sha512(Wiped),
    Token(Wiped),
    Ed25519(Pair),
    Rsa(Pair),
}

/// A public key, with its private key if that is what was configured.
#[derive(Clone)]
pub(super) struct Pair {
    pub(super) public: Vec<u8>,
    pub(super) private: Option<Wiped>,
}

impl Key {
    /// The keys that `secrets` stand for under this profile.
    pub(crate) fn derive(profile: &Profile, secrets: &[Secret]) -> Result<Vec<Self>> {
        if secrets.is_empty() {
            return Err(Error::config("`secret` is missing; is its environment variable set?"));
        }
        if secrets.len() > MAX_SECRETS {
            let count = secrets.len();
            return Err(Error::config(format!(
                "`secret` takes up to {MAX_SECRETS} secrets, and has {count}"
            )));
        }
        let mut keys = Vec::with_capacity(secrets.len());
        for secret in secrets {
            match &secret.0 {
                Form::Bytes(bytes) => {
                    // A public key that was read from a file would become an HMAC key that everyone knows.
                    let mut prefixes =
                        profile.signature.other_keys.iter().map(|other| &other.secret_prefix);
                    if let Some(prefix) =
                        prefixes.find(|prefix| bytes.trim_ascii().starts_with(prefix.as_bytes()))
                    {
                        return Err(Error::config(format!(
                            "a `secret` that starts with {prefix} must be text, not bytes"
                        )));
                    }
                    let material = Material::new(profile.signature.algorithm, bytes, false)?;
                    keys.push(Self { method: 0, usual: true, material });
                }
                Form::Text(_) => {
                    let text = secret.text("secret", &profile.secret.wrong)?;
                    Self::add_readings(profile, text, &mut keys)?;
                }
            }
        }
        Ok(keys)
    }

    /// Whether this key gives the message one of the `offered` signatures.
    pub(super) fn made_any(
        &self,
        offered: &[Tag],
        message: &Template,
        scope: Scope<'_>,
    ) -> Result<bool> {
        let (algorithm, pair): (&'static dyn VerificationAlgorithm, _) = match &self.material {
            Material::Ed25519(pair) => (&ED25519, pair),
            Material::Rsa(pair) => (&RSA_PKCS1_2048_8192_SHA256, pair),
            _ => {
                let expected = self.tag(message, scope)?;
                return Ok(offered.iter().any(|tag| equal_in_constant_time(tag, &expected)));
            }
        };
        let (key, signed) =
            (UnparsedPublicKey::new(algorithm, &pair.public), message.bytes(scope)?);
        Ok(offered.iter().any(|tag| key.verify(&signed, tag).is_ok()))
    }

    /// The proof that this key gives the message, as it is sent.
    pub(crate) fn sign(
        &self,
        message: &Template,
        scope: Scope<'_>,
        encoding: Encoding,
    ) -> Result<String> {
        Ok(match (&self.material, encoding) {
            (Material::Token(token), _) => String::from_utf8_lossy(token).into_owned(),
            (_, Encoding::Base64) => BASE64_STANDARD.encode(self.tag(message, scope)?),
            _ => const_hex::encode(self.tag(message, scope)?),
        })
    }

    /// For a public-key algorithm, whether the private key was configured.
    pub(crate) fn is_private(&self) -> Option<bool> {
        match &self.material {
            Material::Ed25519(pair) | Material::Rsa(pair) => Some(pair.private.is_some()),
            _ => None,
        }
    }

    /// Adds a key for each of the profile's encodings that `text` is in.
    fn add_readings(profile: &Profile, text: &str, keys: &mut Vec<Self>) -> Result<()> {
        let mut others = profile.signature.other_keys.iter().zip(1..);
        let (method, algorithm, prefix, private) = match others
            .find(|(other, _)| text.starts_with(&other.secret_prefix))
        {
            Some((other, index)) => (index, other.algorithm, &other.secret_prefix, other.private),
            None => (0, profile.signature.algorithm, &profile.secret.prefix, false),
        };
        let encoded = text.strip_prefix(prefix).unwrap_or(text);
        if encoded.is_empty() {
            return Err(Error::config(format!("`secret` is empty after its prefix {prefix}")));
        }
        let encodings = match &*profile.secret.encoding {
            [] => &[Encoding::Text],
            encodings => encodings,
        };
        let before = keys.len();
        for &encoding in encodings {
            let spelled = if encoding == Encoding::Text { text } else { encoded };
            if let Some(bytes) = decode(encoding, spelled).map(Zeroizing::new) {
                let material = Material::new(algorithm, &bytes, private)?;
                keys.push(Self { method, usual: keys.len() == before, material });
            }
        }
        if keys.len() == before {
            let form = if encodings[0] == Encoding::Hex { "hexadecimal" } else { "base64" };
            let name = &profile.name;
            return Err(Error::config(format!("`secret` is not {form}, as {name} secrets are")));
        }
        Ok(())
    }

    fn tag(&self, message: &Template, scope: Scope<'_>) -> Result<Tag> {
        fn mac(mut state: impl Mac, message: &Template, scope: Scope<'_>) -> Result<Tag> {
            message.stream(scope, |bytes| state.update(bytes))?;
            Ok(Tag::from(state.finalize().into_bytes().as_slice()))
        }
        fn digest<D: Digest>(secret: &[u8], message: &Template, scope: Scope<'_>) -> Result<Tag> {
            let mut state = D::new();
            message.stream(scope, |bytes| state.update(bytes))?;
            Ok(Tag::from(state.chain_update(secret).finalize().as_slice()))
        }
        match &self.material {
            Material::HmacSha256(state) => mac(state.clone(), message, scope),
            Material::HmacSha512(state) => mac((**state).clone(), message, scope),
            Material::Sha256(secret) => digest::<Sha256>(secret, message, scope),
            Material::Sha512(secret) => digest::<Sha512>(secret, message, scope),
            Material::Token(token) => Ok(Tag::from(Sha256::digest(token).as_slice())),
            Material::Ed25519(pair) => {
                let signature = ed25519_signer(pair.private()?)?.sign(&message.bytes(scope)?);
                Ok(Tag::from(signature.as_ref()))
            }
            Material::Rsa(pair) => {
                rsa::sign(pair.private()?, &message.bytes(scope)?).map(Tag::from_vec)
            }
        }
    }
}

impl Material {
    fn new(algorithm: Algorithm, bytes: &[u8], private: bool) -> Result<Self> {
        let wiped = || Zeroizing::new(bytes.to_vec());
        let unusable = |_| Error::config("`secret` is not an HMAC key");
        Ok(match algorithm {
            _ if bytes.is_empty() => return Err(Error::config("`secret` is empty")),
            Algorithm::HmacSha256 => {
                Self::HmacSha256(Hmac::new_from_slice(bytes).map_err(unusable)?)
            }
            Algorithm::HmacSha512 => {
                Self::HmacSha512(Box::new(Hmac::new_from_slice(bytes).map_err(unusable)?))
            }
            Algorithm::Sha256 => Self::Sha256(wiped()),
            Algorithm::Sha512 => Self::Sha512(wiped()),
            Algorithm::Ed25519 if !private && bytes.len() == 32 => {
                Self::Ed25519(Pair { public: bytes.to_vec(), private: None })
            }
            Algorithm::Ed25519 => {
                let public = ed25519_signer(bytes)?.public_key().as_ref().to_vec();
                Self::Ed25519(Pair { public, private: Some(wiped()) })
            }
            Algorithm::RsaSha256 => Self::Rsa(rsa::read(bytes)?),
            Algorithm::Token | Algorithm::StoredToken | Algorithm::None => Self::Token(wiped()),
        })
    }
}

impl Pair {
    fn private(&self) -> Result<&[u8]> {
        self.private.as_ref().map(|key| key.as_slice()).ok_or_else(|| {
            Error::config(
                "a public key cannot sign; for a test, make a key pair and pass its private key \
                 as `secret`",
            )
        })
    }
}

/// Reads a seed, alone or followed by its public key.
fn ed25519_signer(bytes: &[u8]) -> Result<Ed25519KeyPair> {
    match bytes.split_at_checked(32) {
        Some((seed, [])) => Ed25519KeyPair::from_seed_unchecked(seed).ok(),
        Some((seed, public)) => Ed25519KeyPair::from_seed_and_public_key(seed, public).ok(),
        None => None,
    }
    .ok_or_else(|| Error::config("`secret` is not an Ed25519 key of 32 bytes, or a pair of 64"))
}

/// Compares eight bytes at a time, because `subtle` pays for an optimisation barrier on each step.
fn equal_in_constant_time(one: &[u8], other: &[u8]) -> bool {
    let words = one.as_chunks::<8>().0.iter().zip(other.as_chunks::<8>().0);
    let equal = words.fold(subtle::Choice::from(1), |equal, (a, b)| {
        equal & u64::from_ne_bytes(*a).ct_eq(&u64::from_ne_bytes(*b))
    });
    one.len() == other.len() && one.len().is_multiple_of(8) && equal.into()
}
