//! Records mostly have the same keys in the same order, so the next key is guessed from the record before.
//!
//! Invariant: a guess holds only for the very bytes that it was learnt from, up to and with the colon.

const LONGEST: usize = 32;

#[derive(Clone, Copy)]
pub(in crate::format) struct Guess {
    /// The bytes in two halves, and a mask of those that count.
    spelling: [(u128, u128); 2],
    length: usize,
    column: Option<usize>,
}

impl Guess {
    /// No text, once masked, equals it.
    pub const NONE: Self = Self { spelling: [(1, 0); 2], length: 0, column: None };

    /// The length of the key that `text` starts with, and its column, if it is the one that was learnt.
    #[inline(always)]
    pub(super) fn recognise(&self, text: &[u8]) -> Option<(usize, Option<usize>)> {
        let agrees = |half: usize| {
            let (bytes, (known, mask)) =
                (text.get(16 * half..).and_then(<[u8]>::first_chunk), self.spelling[half]);
            bytes.is_some_and(|bytes| u128::from_le_bytes(*bytes) & mask == known)
        };
        (agrees(0) && (self.length <= 16 || agrees(1))).then_some((self.length, self.column))
    }

    #[inline(never)]
    pub(super) fn learn(&mut self, key: &[u8], column: Option<usize>) {
        let (mut bytes, length) = ([[0; 16]; 2], key.len());
        if length <= LONGEST {
            bytes.as_flattened_mut()[..length].copy_from_slice(key);
            let mask = |half: usize| !u128::MAX.unbounded_shl(8 * length.saturating_sub(16 * half) as u32);
            *self = Self {
                spelling: [0, 1].map(|half| (u128::from_le_bytes(bytes[half]), mask(half))),
                length,
                column,
            };
        }
    }
}
