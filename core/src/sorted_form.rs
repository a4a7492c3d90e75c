//! Forms that are signed as their sorted fields.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use crate::{Error, Result};

const MAX_FIELDS: usize = 1000;

/// The decoded fields, apart from those `left_out`, as `a=1&b=2` in order of name.
pub(crate) fn join(form: &[u8], left_out: &[String]) -> Result<Vec<u8>> {
    let mut fields: Vec<_> = fields(form).take(MAX_FIELDS + 1).collect();
    if fields.len() > MAX_FIELDS {
        return Err(Error::body(format!("the form has over {MAX_FIELDS} fields")));
    }
    fields.retain(|[name, _]| !left_out.iter().any(|other| other.as_bytes() == &**name));
    fields.sort_unstable();
    let mut joined = Vec::with_capacity(form.len());
    for [name, value] in fields {
        [&*name, b"=", &*value, b"&"].iter().for_each(|piece| joined.extend_from_slice(piece));
    }
    joined.pop();
    Ok(joined)
}

/// Nothing is escaped in the joined text, so one signature fits every way to cut it into fields.
/// This refuses a form in which one of the `wanted` fields could be hiding inside another, or
/// have swallowed its neighbour.
pub(crate) fn check_unambiguous(form: &[u8], wanted: &[String]) -> Result<()> {
    let starts_field = |piece: &[u8]| {
        wanted.iter().any(|name| {
            piece.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.starts_with(b"="))
        })
    };
    let ambiguous = fields(form).any(|[name, value]| {
        name.iter().any(|byte| b"&=".contains(byte))
            || (value.contains(&b'&') && wanted.iter().any(|own| own.as_bytes() == &*name))
            || value.split(|&byte| byte == b'&').skip(1).any(starts_field)
    });
    if ambiguous {
        return Err(Error::body("a field holds another, so the signed text has two readings"));
    }
    Ok(())
}

/// Names and values as bytes. Decoding them as text would give two forms one signature.
fn fields(form: &[u8]) -> impl Iterator<Item = [Cow<'_, [u8]>; 2]> {
    form.split(|&byte| byte == b'&').filter(|field| !field.is_empty()).map(|field| {
        let mut halves = field.splitn(2, |&byte| byte == b'=');
        std::array::from_fn(|_| decode(halves.next().unwrap_or_default()))
    })
}

fn decode(encoded: &[u8]) -> Cow<'_, [u8]> {
    if !encoded.contains(&b'+') {
        return percent_decode(encoded).into();
    }
    let spaced: Vec<_> =
        encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    percent_decode(&spaced).collect()
}
