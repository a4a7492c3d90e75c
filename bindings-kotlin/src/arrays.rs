//! Java byte arrays, in and out.
//!
//! These call JNI's table directly. The `jni` crate's checks around each call add a third to the
//! time of a signature check.

use std::ops::Deref;
use std::ptr::{NonNull, null_mut};

use jni_sys::{JNI_ABORT, JNIEnv, JNINativeInterface__1_2, jbyteArray, jint};
use paidhook_bridge::core::{Code, Error, Result};
use smallvec::SmallVec;

/// The environment of the current JNI call. Only the JVM makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Env(*mut JNIEnv);

/// A `byte[]` of the current JNI call.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Bytes(jbyteArray);

impl Bytes {
    pub(crate) const NULL: Self = Self(null_mut());
}

/// An array's bytes, which the collector cannot move until this drops.
pub(crate) struct Pinned {
    env: Env,
    array: Bytes,
    bytes: NonNull<[u8]>,
}

/// Room for an array's bytes. A usual request's headers fit with no allocation.
pub(crate) type Buffer = SmallVec<u8, 1024>;

impl Env {
    /// Copies the start of an array. That is one call to the JVM, where pinning is two.
    ///
    /// # Safety
    ///
    /// `array` is not null and has at least `length` bytes.
    pub(crate) unsafe fn copy(self, array: Bytes, length: jint, to: &mut Buffer) {
        to.reserve(length as usize);
        // SAFETY: there is room for `length` bytes, and the JVM writes them all.
        unsafe {
            (self.table().GetByteArrayRegion)(self.0, array.0, 0, length, to.as_mut_ptr().cast());
            to.set_len(length as usize);
        }
    }

    /// Reads an array with no copy.
    ///
    /// # Safety
    ///
    /// `array` is not null and has `length` bytes. Until the result drops, this thread must not
    /// wait, or call JNI except to pin another.
    pub(crate) unsafe fn pin(self, array: Bytes, length: jint) -> Result<Pinned> {
        // SAFETY: the array is a live reference of this call.
        let start =
            unsafe { (self.table().GetPrimitiveArrayCritical)(self.0, array.0, null_mut()) };
        let start = NonNull::new(start.cast())
            .ok_or_else(|| Error::new(Code::Internal, "the JVM is out of memory"))?;
        Ok(Pinned {
            env: self,
            array,
            bytes: NonNull::slice_from_raw_parts(start, length as usize),
        })
    }

    /// A new array. It is null only while an exception is pending, which Java then throws.
    pub(crate) fn new_bytes(self, bytes: &[u8]) -> Bytes {
        // No array is this long, so the JVM throws OutOfMemoryError.
        let length = jint::try_from(bytes.len()).unwrap_or(jint::MAX);
        // SAFETY: the array is written only if it was made, and so is as long as the bytes.
        unsafe {
            let array = Bytes((self.table().NewByteArray)(self.0, length));
            if array.0.is_null() { array } else { self.overwrite(array, bytes) }
        }
    }

    /// Writes over the start of an array, and returns it.
    ///
    /// # Safety
    ///
    /// `array` is not null and is at least as long as `bytes`.
    pub(crate) unsafe fn overwrite(self, array: Bytes, bytes: &[u8]) -> Bytes {
        let (start, length) = (bytes.as_ptr().cast(), bytes.len() as jint);
        // SAFETY: `length` is within both.
        unsafe { (self.table().SetByteArrayRegion)(self.0, array.0, 0, length, start) };
        array
    }

    fn table(&self) -> &JNINativeInterface__1_2 {
        // SAFETY: the JVM passed this pointer, and every JDK has the functions of JNI 1.2.
        unsafe { &(**self.0).v1_2 }
    }
}

impl Deref for Pinned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes stay in place until `drop`.
        unsafe { self.bytes.as_ref() }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let release = self.env.table().ReleasePrimitiveArrayCritical;
        // SAFETY: this pairs with the one call that pinned the array.
        unsafe { release(self.env.0, self.array.0, self.bytes.as_ptr().cast(), JNI_ABORT) }
    }
}
