//! Walks JSON text. What most records are made of (punctuation, short integers, ASCII strings without
//! escapes) is read here, inlined into the caller. Escapes and other numbers are left to jiter.
//!
//! Invariant: the strings it returns are UTF-8, and it accepts only JSON, except that, as in Flink, a
//! string may hold control characters that are not escaped.

use std::fmt::Display;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use wide::i8x16;

use super::guess::Guess;
use super::write::unicode_escape;
use crate::format::fault::{Fault, Scope, excerpt};

type Result<T = ()> = std::result::Result<T, Fault>;

const MAX_NESTING: usize = 200;
const ONE_PER_LINE: &str = "put each record on one line of its own";

pub(in crate::format) struct Cursor<'a, 'b> {
    text: &'a [u8],
    at: usize,
    scratch: &'b mut Scratch,
}

/// Room for unescaping, kept from record to record.
#[derive(Default)]
pub(in crate::format) struct Scratch {
    tape: Vec<u8>,
    string: Vec<u8>,
    escaped: Vec<u8>,
}

impl<'a, 'b> Cursor<'a, 'b> {
    pub fn new(text: &'a [u8], scratch: &'b mut Scratch) -> Self {
        Self { text, at: 0, scratch }
    }

    /// Moves to the next byte that is not white space, and returns it.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8> {
        loop {
            match self.text.get(self.at) {
                Some(&byte) if byte > b' ' => return Ok(byte),
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                Some(&byte) => return Ok(byte),
                None => return Err(too_short(self.at)),
            }
        }
    }

    /// Enters the object or array that was just peeked. False if it is empty, and so has been left again.
    #[inline(always)]
    pub fn enter(&mut self, closing: u8) -> Result<bool> {
        self.at += 1;
        let empty = self.peek()? == closing;
        self.at += usize::from(empty);
        Ok(!empty)
    }

    /// After a member: whether another follows.
    #[inline(always)]
    pub fn more(&mut self, closing: u8) -> Result<bool> {
        let byte = self.peek()?;
        if byte != b',' && byte != closing {
            return Err(malformed(self.at, format_args!("expected `,` or `{}`", char::from(closing))));
        }
        self.at += 1;
        Ok(byte == b',')
    }

    /// Passes a key to `read`, and moves past its colon.
    #[inline(always)]
    pub fn key<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        if self.peek()? != b'"' {
            return Err(malformed(self.at, "expected a key in double quotes"));
        }
        let outcome = read(self.string()?);
        if self.peek()? != b':' {
            return Err(malformed(self.at, "expected `:`"));
        }
        self.at += 1;
        Ok(outcome)
    }

    /// Like [`key`](Self::key), but a key that is spelled as it was when `guess` was last used is not read again.
    #[inline(always)]
    pub fn guessed_key(
        &mut self,
        guess: &mut Guess,
        find: impl FnOnce(&[u8]) -> Option<usize>,
    ) -> Result<Option<usize>> {
        let start = self.at;
        if let Some((length, column)) = guess.recognise(&self.text[start..]) {
            self.at += length;
            return Ok(column);
        }
        let column = self.key(find)?;
        guess.learn(&self.text[start..self.at], column);
        Ok(column)
    }

    /// The content of the string that was just peeked.
    #[inline(always)]
    pub fn string(&mut self) -> Result<&[u8]> {
        match self.plain_string() {
            Some(content) => Ok(content),
            None => self.unescape(),
        }
    }

    #[inline(always)]
    fn plain_string(&mut self) -> Option<&'a [u8]> {
        let (start, end) = (self.at + 1, first_special(self.text, self.at + 1)?);
        (self.text[end] == b'"').then(|| {
            self.at = end + 1;
            &self.text[start..end]
        })
    }

    fn unescape(&mut self) -> Result<&[u8]> {
        let start = self.at;
        self.skip_string()?;
        let Scratch { tape, string, escaped } = &mut *self.scratch;
        let mut quoted = &self.text[start..self.at];
        if quoted.iter().fold(false, |found, byte| found | (*byte < b' ')) {
            escaped.clear();
            for &byte in quoted {
                match byte {
                    ..b' ' => escaped.extend(unicode_escape(byte)),
                    _ => escaped.push(byte),
                }
            }
            quoted = escaped;
        }
        let mut json = Jiter::with_tape(quoted, std::mem::take(tape));
        string.clear();
        if let Ok(content) = json.known_str() {
            string.extend_from_slice(content.as_bytes());
        } else {
            let mended = without_lone_surrogates(quoted);
            let mut json = Jiter::new(&mended);
            string.extend_from_slice(json.known_str().map_err(|error| translate(start, &error))?.as_bytes());
        }
        *tape = json.into_tape();
        Ok(string)
    }

    /// Only finds the string's end: what is not wanted is not decoded.
    fn skip_string(&mut self) -> Result {
        let mut at = self.at + 1;
        while let Some(found) = self.text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
            if self.text[at + found] == b'"' {
                self.at = at + found + 1;
                return Ok(());
            }
            at += found + 2;
        }
        Err(too_short(self.text.len()))
    }

    /// Takes the value that was just peeked if it is an integer of at most 18 digits, and in range.
    #[inline(always)]
    pub fn integer(&mut self, in_range: impl FnOnce(i64) -> bool) -> Option<i64> {
        let sign = usize::from(self.text.get(self.at) == Some(&b'-'));
        let rest = self.text.get(self.at + sign..)?;
        let (mut digits, mut value) = rest.first_chunk().map_or((0, 0), |bytes| leading_digits(*bytes));
        while let Some(digit @ b'0'..=b'9') = rest.get(digits) {
            value = value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
            digits += 1;
        }
        let whole = !matches!(rest.get(digits), Some(b'.' | b'e' | b'E'));
        let plain = whole && (digits == 1 || ((2..=18).contains(&digits) && rest[0] != b'0'));
        let value = if sign == 1 { value.wrapping_neg() } else { value };
        (plain && in_range(value)).then(|| {
            self.at += sign + digits;
            value
        })
    }

    /// Moves past any value, and returns its text.
    #[inline(always)]
    pub fn skip(&mut self) -> Result<&'a [u8]> {
        self.skip_at(0)
    }

    #[inline(always)]
    fn skip_at(&mut self, depth: usize) -> Result<&'a [u8]> {
        let (first, start) = (self.peek()?, self.at);
        match first {
            b'"' if self.plain_string().is_some() => {}
            b'"' => self.skip_string()?,
            b'{' => self.skip_members(b'}', depth)?,
            b'[' => self.skip_members(b']', depth)?,
            b'n' if self.text[start..].starts_with(b"null") => self.at += 4,
            _ if self.integer(|_| true).is_some() => {}
            _ => self.skip_literal(first)?,
        }
        Ok(&self.text[start..self.at])
    }

    fn skip_members(&mut self, closing: u8, depth: usize) -> Result {
        if depth == MAX_NESTING {
            return Err(malformed(
                self.at,
                format_args!("it nests deeper than the limit of {MAX_NESTING} levels"),
            ));
        }
        let mut more = self.enter(closing)?;
        while more {
            if closing == b'}' {
                self.key(|_| ())?;
            }
            self.skip_at(depth + 1)?;
            more = self.more(closing)?;
        }
        Ok(())
    }

    fn skip_literal(&mut self, first: u8) -> Result {
        let rest = &self.text[self.at..];
        let mut json = Jiter::new(rest);
        let passed = match Peek::new(first) {
            peek @ (Peek::True | Peek::False) => json.known_bool(peek).is_ok(),
            peek => json.known_number_bytes(peek).is_ok(),
        };
        if !passed {
            return Err(malformed(self.at, format_args!("no JSON value starts as {}", excerpt(rest))));
        }
        self.at += json.current_index();
        Ok(())
    }

    /// Refuses whatever follows the record, which would otherwise be lost.
    pub fn finish(&self) -> Result {
        match self.text[self.at..].iter().position(|byte| !b" \t\r\n".contains(byte)) {
            Some(_) if self.text[self.at] == b'\r' => {
                Err(malformed(self.at, "a line ends in CR alone").advise("save the text with LF or CRLF"))
            }
            Some(gap) => Err(malformed(self.at + gap, "trailing characters").advise(ONE_PER_LINE)),
            None => Ok(()),
        }
    }
}

/// Finds a quote, a backslash, a control character or a byte that is not ASCII, sixteen bytes at a time.
#[inline(always)]
fn first_special(text: &[u8], from: usize) -> Option<usize> {
    let marks = |bytes: &[u8; 16]| {
        // As a signed number, a byte that is not ASCII is below the space too.
        let bytes = i8x16::from_array(bytes.map(u8::cast_signed));
        let is = |byte: u8| bytes.simd_eq(i8x16::splat(byte.cast_signed()));
        (is(b'"') | is(b'\\') | bytes.simd_lt(i8x16::splat(0x20))).to_bitmask()
    };
    let mut at = from;
    while let Some(bytes) = text.get(at..)?.first_chunk() {
        match marks(bytes) {
            0 => at += 16,
            marks => return Some(at + marks.trailing_zeros() as usize),
        }
    }
    let Some(last) = text.last_chunk() else {
        return text[at..]
            .iter()
            .position(|byte| matches!(byte, b'"' | b'\\' | ..b' ' | 0x80..))
            .map(|it| at + it);
    };
    let marks = marks(last) >> (at + 16 - text.len());
    (marks != 0).then(|| at + marks.trailing_zeros() as usize)
}

/// The number of digits that `bytes` start with, and their value, without a branch that depends on them.
#[inline(always)]
fn leading_digits(bytes: [u8; 8]) -> (usize, i64) {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let word = u64::from_le_bytes(bytes) ^ (ONES * 0x30);
    // A byte above 9 sets its top bit. Its carry can only mark later bytes.
    let count = ((word.wrapping_add(ONES * 0x76) | word) & (ONES * 0x80)).trailing_zeros() / 8;
    let ones = word.unbounded_shl(64 - 8 * count);
    let hundreds = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let myriads = (hundreds.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    (count as usize, (myriads.wrapping_mul(10_000 << 32 | 1) >> 32).cast_signed())
}

#[cold]
fn malformed(at: usize, cause: impl Display) -> Fault {
    Fault::new(Scope::Record, format!("malformed JSON at byte {}: {cause}", at + 1))
}

#[cold]
fn too_short(at: usize) -> Fault {
    malformed(at, "the record ends too soon").advise(ONE_PER_LINE)
}

/// `start` is where the text that jiter was given begins.
#[cold]
fn translate(start: usize, error: &JiterError) -> Fault {
    let at = start + error.index;
    match &error.error_type {
        JiterErrorType::JsonError(JsonErrorType::InvalidUnicodeCodePoint) => {
            malformed(at, "the text is not UTF-8").advise("save it as UTF-8")
        }
        other => malformed(at, other),
    }
}

/// Half of a surrogate pair, as is left when a text is cut inside an emoji, becomes `?` as it does in Java.
#[cold]
fn without_lone_surrogates(quoted: &[u8]) -> Vec<u8> {
    let unit = |at: usize| {
        let digits = quoted.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut at) = (quoted.to_vec(), 0);
    while at < quoted.len() {
        at += match unit(at) {
            Some(0xD800..0xDC00) if matches!(unit(at + 6), Some(0xDC00..0xE000)) => 12,
            Some(0xD800..0xE000) => {
                mended[at..at + 6].copy_from_slice(b"\\u003f");
                6
            }
            _ => 1 + usize::from(quoted[at] == b'\\'),
        };
    }
    mended
}
