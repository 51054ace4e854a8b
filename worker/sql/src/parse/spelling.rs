//! Respells what Flink reads and the tokenizer cannot: `//` comments, and `SET` and `RESET` without quotes.
//!
//! Invariant: strings, quoted names and comments keep their text, and everything keeps its line. A value
//! without quotes becomes a string, so no error shows it.

/// Lines end with `\n`.
pub fn standard(mut rest: &str) -> String {
    let (mut out, mut between_statements) = (String::with_capacity(rest.len()), true);
    while let Some(first) = rest.chars().next() {
        if between_statements && let Some((quoted, after)) = quoted_setting(rest) {
            out.push_str(&quoted);
            (rest, between_statements) = (after, false);
            continue;
        }
        let (length, is_blank) = next_piece(first, rest);
        let (piece, after) = rest.split_at(length);
        match piece.strip_prefix("//") {
            Some(comment) => out.extend(["--", comment]),
            None => out.push_str(piece),
        }
        (rest, between_statements) = (after, first == ';' || (between_statements && is_blank));
    }
    out
}

/// The length of the comment, quoted text or `first` character that `rest` starts with, and whether it is blank.
pub fn next_piece(first: char, rest: &str) -> (usize, bool) {
    let through =
        |from: usize, end: &str| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
    match rest.as_bytes() {
        [b'-', b'-', ..] | [b'/', b'/', ..] => (through(2, "\n"), true),
        [b'/', b'*', ..] => (through(2, "*/"), true),
        [b'\'' | b'`' | b'"', ..] => (through(1, &rest[..1]), false),
        _ => (first.len_utf8(), first.is_whitespace() || first == '\u{feff}'),
    }
}

/// The `SET key = value` or `RESET key` that `text` starts with, in quotes, and the text after it.
pub fn quoted_setting(text: &str) -> Option<(String, &str)> {
    let starts = |word: &&str| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let verb = ["SET", "RESET"].into_iter().find(starts)?;
    let (gap, rest) = span(&text[verb.len()..], char::is_whitespace);
    let (key, rest) = span(rest, |it| it.is_alphanumeric() || "._-".contains(it));
    if gap.is_empty() || !key.starts_with(char::is_alphabetic) {
        return None;
    }
    let (equals, rest) = span(rest, |it| it.is_whitespace() || it == '=');
    let has_bare_value = equals.contains('=') && !rest.starts_with('\'');
    let (value, rest) = span(rest, |it| has_bare_value && !it.is_whitespace() && it != ';');
    let value = if value.is_empty() { String::new() } else { format!("'{}'", value.replace('\'', "''")) };
    Some((format!("{verb}{gap}'{key}'{equals}{value}"), rest))
}

fn span(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|it| !belongs(it)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::standard;

    #[test]
    fn only_settings_and_comments_are_respelled() {
        for (given, respelled) in [
            ("set a.b-c=10s; RESET a.b ;", "SET 'a.b-c'='10s'; RESET 'a.b' ;"),
            ("// it's\n/* ; */ SET\na = s3://b/*;", "-- it's\n/* ; */ SET\n'a' = 's3://b/*';"),
            ("SET a = 'x; SET y=//'; SET b=it's", "SET 'a' = 'x; SET y=//'; SET 'b'='it''s'"),
        ] {
            assert_eq!(standard(given), respelled);
        }
        for kept in
            ["SET -- é\n'a' = 'b'", "BEGIN STATEMENT SET a", "SETa=b; SET", "`a//b` 'c'' //", "é/*/ //"]
        {
            assert_eq!(standard(kept), kept);
        }
    }
}
