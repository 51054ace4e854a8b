//! DATE, TIME and TIMESTAMP as text, in the proleptic Gregorian calendar and without time zones.
//!
//! Digits finer than the unit are cut off. A day or a time that does not exist is refused.

use arrow::datatypes::TimeUnit;

use super::write_integer;
use crate::types;

const SECONDS_PER_DAY: i64 = 86_400;
const DAYS_PER_400_YEARS: i64 = 146_097;
/// Years that start in March have their leap day last. This many days lie between 0000-03-01 and 1970.
const DAYS_BEFORE_EPOCH: i64 = 719_468;

/// How to write what follows the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fraction {
    /// Exactly this many digits, as a cast does.
    Digits(u8),
    /// Without trailing zeros, as the formats do.
    Trimmed,
}

/// Days since 1970, from `yyyy-MM-dd`. Month and day may have one digit.
pub fn parse_date(mut text: &[u8]) -> Option<i32> {
    date(&mut text).filter(|_| text.is_empty())
}

/// Milliseconds since midnight, from `HH:mm[:ss[.fraction]]`.
pub fn parse_time(text: &[u8]) -> Option<i32> {
    time(text).map(|(seconds, nanos)| (seconds * 1000 + nanos / 1_000_000) as i32)
}

/// Units since 1970, from a date that may be followed by a space or `T` and a time.
/// `None` also if the unit cannot reach that year.
#[inline]
pub fn parse_timestamp(mut text: &[u8], unit: TimeUnit) -> Option<i64> {
    let days = date(&mut text)?;
    let (seconds, nanos) = match text {
        [] => (0, 0),
        [b' ' | b'T', rest @ ..] if let Some(time) = usual_time(rest) => time,
        [b' ' | b'T', rest @ ..] => time(rest)?,
        _ => return None,
    };
    let seconds = i64::from(days) * SECONDS_PER_DAY + i64::from(seconds);
    let nanos = i64::from(nanos);
    match unit {
        TimeUnit::Second => Some(seconds),
        TimeUnit::Millisecond => Some(seconds * 1000 + nanos / 1_000_000),
        TimeUnit::Microsecond => Some(seconds * 1_000_000 + nanos / 1000),
        TimeUnit::Nanosecond => (i128::from(seconds) * 1_000_000_000 + i128::from(nanos)).try_into().ok(),
    }
}

#[inline]
fn date(text: &mut &[u8]) -> Option<i32> {
    let [a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', d @ b'0'..=b'9', ref rest @ ..] = **text else {
        return None;
    };
    *text = rest;
    let year = pair(a, b) * 100 + pair(c, d);
    let (month, day) = (part(text, b'-')?, part(text, b'-')?);
    let last_day = match month {
        2 if year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400)) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => return None,
    };
    if day == 0 || day > last_day {
        return None;
    }
    // One cycle is added, so that January of the year 0 needs no negative number.
    let (year, month) = if month > 2 { (year + 400, month - 3) } else { (year + 399, month + 9) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 1;
    Some((i64::from(days) - DAYS_PER_400_YEARS - DAYS_BEFORE_EPOCH) as i32)
}

/// The same as [`time`] for `HH:mm:ss.SSS`, which most times are, with one branch for all of its digits.
#[inline]
fn usual_time(text: &[u8]) -> Option<(u32, u32)> {
    let [a, b, b':', c, d, b':', e, f, b'.', g, h, i] = *text else { return None };
    let digits = [a, b, c, d, e, f, g, h, i].map(|digit| u32::from(digit.wrapping_sub(b'0')));
    let [hour, minute, second] = [0, 2, 4].map(|at| digits[at] * 10 + digits[at + 1]);
    let is_valid = digits.iter().fold(true, |valid, &digit| valid & (digit < 10))
        & (hour < 24)
        & (minute < 60)
        & (second < 60);
    let millis = digits[6] * 100 + digits[7] * 10 + digits[8];
    is_valid.then(|| (hour * 3600 + minute * 60 + second, millis * 1_000_000))
}

/// Seconds since midnight, and nanoseconds.
#[inline]
fn time(mut text: &[u8]) -> Option<(u32, u32)> {
    let (hour, minute) = (number(&mut text)?, part(&mut text, b':')?);
    let second = if text.is_empty() { 0 } else { part(&mut text, b':')? };
    let nanos = match text {
        [] => 0,
        [b'.', digits @ ..] if (1..=9).contains(&digits.len()) => {
            const SCALES: [u32; 9] = [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
            digits.iter().zip(SCALES).try_fold(0, |nanos, (digit, scale)| {
                digit.is_ascii_digit().then(|| nanos + u32::from(digit - b'0') * scale)
            })?
        }
        _ => return None,
    };
    (hour < 24 && minute < 60 && second < 60).then_some((hour * 3600 + minute * 60 + second, nanos))
}

#[inline(always)]
fn part(text: &mut &[u8], separator: u8) -> Option<u32> {
    *text = text.strip_prefix(&[separator])?;
    number(text)
}

/// Takes one or two digits.
#[inline(always)]
fn number(text: &mut &[u8]) -> Option<u32> {
    let (value, rest) = match **text {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9', ref rest @ ..] => (pair(tens, ones), rest),
        [ones @ b'0'..=b'9', ref rest @ ..] => (pair(b'0', ones), rest),
        _ => return None,
    };
    *text = rest;
    Some(value)
}

#[inline]
fn pair(tens: u8, ones: u8) -> u32 {
    u32::from(tens - b'0') * 10 + u32::from(ones - b'0')
}

/// `yyyy-MM-dd`. A year outside 0 to 9999 has a sign, as in Java, and does not parse back.
pub fn write_date(out: &mut Vec<u8>, days: i32) {
    write_day(out, days.into());
}

/// `HH:mm:ss` and the fraction.
pub fn write_time(out: &mut Vec<u8>, millis: i32, fraction: Fraction) {
    let seconds = i64::from(millis.div_euclid(1000)).rem_euclid(SECONDS_PER_DAY);
    write_clock(out, seconds as u32, millis.rem_euclid(1000) as u32 * 1_000_000, fraction);
}

/// The date, `separator`, and the time.
pub fn write_timestamp(out: &mut Vec<u8>, value: i64, unit: TimeUnit, separator: u8, fraction: Fraction) {
    let digits = u32::from(types::precision(unit));
    let (seconds, part) = (value.div_euclid(10_i64.pow(digits)), value.rem_euclid(10_i64.pow(digits)));
    write_day(out, seconds.div_euclid(SECONDS_PER_DAY));
    out.push(separator);
    write_clock(
        out,
        seconds.rem_euclid(SECONDS_PER_DAY) as u32,
        part as u32 * 10_u32.pow(9 - digits),
        fraction,
    );
}

fn write_day(out: &mut Vec<u8>, days: i64) {
    let days = days + DAYS_BEFORE_EPOCH;
    let of_cycle = days.rem_euclid(DAYS_PER_400_YEARS) as u32;
    let year = (of_cycle - of_cycle / 1460 + of_cycle / 36_524 - of_cycle / 146_096) / 365;
    let of_year = of_cycle - (year * 365 + year / 4 - year / 100);
    let from_march = (5 * of_year + 2) / 153;
    let day = of_year - (153 * from_march + 2) / 5 + 1;
    let (year, month) = if from_march < 10 { (year, from_march + 3) } else { (year + 1, from_march - 9) };
    let year = days.div_euclid(DAYS_PER_400_YEARS) * 400 + i64::from(year);
    if !(0..=9999).contains(&year) {
        out.push(if year < 0 { b'-' } else { b'+' });
    }
    match year.unsigned_abs() {
        year @ ..=9999 => out.extend_from_slice(&padded::<4>(year as u32)),
        year => write_integer(out, year),
    }
    let ([m1, m2], [d1, d2]) = (padded(month), padded(day));
    out.extend_from_slice(&[b'-', m1, m2, b'-', d1, d2]);
}

fn write_clock(out: &mut Vec<u8>, seconds: u32, nanos: u32, fraction: Fraction) {
    let [[h1, h2], [m1, m2], [s1, s2]] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(padded);
    out.extend_from_slice(&[h1, h2, b':', m1, m2, b':', s1, s2]);
    let digits = padded::<9>(nanos);
    let length = match fraction {
        Fraction::Digits(length) => usize::from(length).min(digits.len()),
        Fraction::Trimmed => digits.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1),
    };
    if length > 0 {
        out.push(b'.');
        out.extend_from_slice(&digits[..length]);
    }
}

fn padded<const N: usize>(mut value: u32) -> [u8; N] {
    let mut digits = [b'0'; N];
    for digit in digits.iter_mut().rev() {
        *digit += (value % 10) as u8;
        value /= 10;
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_agree_with_chrono_from_the_year_0_to_9999() {
        for millis in (-62_167_219_200_000..253_402_300_800_000).step_by(9_999_999_937) {
            let expected = chrono::DateTime::from_timestamp_millis(millis).unwrap();
            let mut text = Vec::new();
            write_timestamp(&mut text, millis, TimeUnit::Millisecond, b' ', Fraction::Digits(3));
            assert_eq!(text, expected.format("%F %T%.3f").to_string().as_bytes());
            assert_eq!(parse_timestamp(&text, TimeUnit::Millisecond), Some(millis));
        }
    }

    #[test]
    fn what_does_not_exist_is_refused() {
        let dates =
            ["1900-02-29", "2023-02-29", "2024-04-31", "2024-13-01", "2024-01-00", "24-01-01", "2024-01"];
        assert_eq!(dates.map(|text| parse_date(text.as_bytes())), [None; 7]);
        let times =
            ["24:00:00", "10:60", "10:00:60", "10:00.5", "10:00:00.", "10:00:00.1234567890", "10:00:00Z"];
        assert_eq!(times.map(|text| parse_time(text.as_bytes())), [None; 7]);
        assert_eq!(parse_timestamp(b"9999-12-31", TimeUnit::Nanosecond), None);
    }

    #[test]
    fn short_forms_parse_and_fractions_are_trimmed() {
        assert_eq!(parse_date(b"2000-2-29"), Some(11_016));
        assert_eq!(parse_timestamp(b"1969-12-31T23:59:59.9999", TimeUnit::Millisecond), Some(-1));
        let mut text = Vec::new();
        write_time(&mut text, parse_time(b"8:30").unwrap(), Fraction::Trimmed);
        write_time(&mut text, 10, Fraction::Trimmed);
        assert_eq!(text, b"08:30:0000:00:00.01");
    }
}
