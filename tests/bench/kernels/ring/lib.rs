//! ring's AES-256-GCM, for ../ring.cpp.

use ring::aead::{Aad, LessSafeKey, Nonce, UnboundKey, AES_256_GCM};
use std::slice;

#[no_mangle]
pub extern "C" fn ring_new(key: &[u8; 32]) -> Box<LessSafeKey> {
    Box::new(LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).unwrap()))
}

#[no_mangle]
pub extern "C" fn ring_free(_key: Box<LessSafeKey>) {}

/// Seals `size` bytes in place, which is ring's only way.
///
/// # Safety
/// `text` has room for them and the tag.
#[no_mangle]
pub unsafe extern "C" fn ring_seal(key: &LessSafeKey, iv: &[u8; 12], text: *mut u8, size: usize) -> bool {
    let (text, room) = slice::from_raw_parts_mut(text, size + 16).split_at_mut(size);
    key.seal_in_place_separate_tag(Nonce::assume_unique_for_key(*iv), Aad::empty(), text)
        .map(|tag| room.copy_from_slice(tag.as_ref()))
        .is_ok()
}

/// Opens into `out` the `size` bytes that start `gap` bytes after it.
///
/// # Safety
/// Both are in one array.
#[no_mangle]
pub unsafe extern "C" fn ring_open(
    key: &LessSafeKey,
    iv: &[u8; 12],
    tag: &[u8; 16],
    out: *mut u8,
    gap: usize,
    size: usize,
) -> bool {
    let both = slice::from_raw_parts_mut(out, gap + size);
    key.open_in_place_separate_tag(Nonce::assume_unique_for_key(*iv), Aad::empty(), (*tag).into(), both, gap..)
        .is_ok()
}
