//! Turns pointers into references, or says which argument is wrong.

use std::ffi::c_char;

use paidhook_bridge::core::{Error, Request, Result};
use paidhook_bridge::unpack_headers;

/// A request as three pairs of pointer and length: the body, the packed headers and the query.
pub(crate) type RawRequest = [(*const c_char, usize); 3];

pub(crate) unsafe fn handle<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    pointer.as_ref().ok_or_else(|| null(name))
}

/// Where a new handle goes. It is checked first, so that a handle is never made and then lost.
pub(crate) unsafe fn output<'a, T>(
    pointer: *mut *mut T,
    name: &str,
) -> Result<&'a mut std::mem::MaybeUninit<*mut T>> {
    pointer.cast::<std::mem::MaybeUninit<*mut T>>().as_mut().ok_or_else(|| null(name))
}

/// Takes a handle back from the caller.
pub(crate) unsafe fn owned<T>(pointer: *mut T, name: &str) -> Result<Box<T>> {
    if pointer.is_null() { Err(null(name)) } else { Ok(Box::from_raw(pointer)) }
}

pub(crate) unsafe fn text<'a>(start: *const c_char, length: usize, name: &str) -> Result<&'a str> {
    str::from_utf8(bytes(start, length, name)?)
        .map_err(|_| Error::argument(format!("`{name}` is not UTF-8")))
}

/// Text from a request, where bytes that are not UTF-8 are the sender's fault and not the caller's.
pub(crate) unsafe fn outside_text<'a>(
    start: *const c_char,
    length: usize,
    name: &str,
) -> Result<std::borrow::Cow<'a, str>> {
    Ok(String::from_utf8_lossy(bytes(start, length, name)?))
}

pub(crate) unsafe fn with_request<T>(
    [body, headers, query]: RawRequest,
    work: impl FnOnce(&Request<'_>) -> Result<T>,
) -> Result<T> {
    work(&Request {
        body: bytes(body.0, body.1, "body")?,
        headers: &unpack_headers(bytes(headers.0, headers.1, "headers")?)?,
        query: &outside_text(query.0, query.1, "query")?,
    })
}

unsafe fn bytes<'a>(start: *const c_char, length: usize, name: &str) -> Result<&'a [u8]> {
    if length == 0 {
        Ok(&[])
    } else if start.is_null() {
        Err(null(name))
    } else if isize::try_from(length).is_err() {
        Err(Error::argument(format!("the length of `{name}` is negative or too large")))
    } else {
        Ok(std::slice::from_raw_parts(start.cast(), length))
    }
}

fn null(name: &str) -> Error {
    Error::argument(format!("`{name}` is null"))
}
