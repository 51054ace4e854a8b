//! Keeps secret option values out of messages that other libraries word.

use std::fmt;

use crate::{Error, Result};

/// Shorter values would match by chance, and garble the message without protecting anything.
const SHORTEST: usize = 4;

/// The values that a job must never show, each with the text to show in its place.
#[derive(Clone, Default)]
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn add(&mut self, value: &str, stand_in: &str) {
        if value.len() >= SHORTEST {
            // Longest first, so that a secret which contains another is hidden whole.
            let place = self.0.partition_point(|(known, _)| known.len() >= value.len());
            self.0.insert(place, (value.to_owned(), stand_in.to_owned()));
        }
    }

    /// Fills each `${NAME}` in the value of the option `key`, and adds whatever in it is a secret. `${` that no
    /// name and `}` follow is ordinary text.
    pub fn fill(
        &mut self,
        key: &str,
        value: &str,
        mut variable: impl FnMut(&str) -> Option<String>,
    ) -> Result<String> {
        let mut pieces = value.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let Some((name, rest)) = piece.split_once('}').filter(|(name, _)| is_name(name)) else {
                filled.extend(["${", piece]);
                continue;
            };
            let value = variable(name).ok_or_else(|| {
                Error::invalid(format!("option '{key}' uses the variable {name}, which is not set"))
            })?;
            self.add(&value, &format!("${{{name}}}"));
            filled.extend([&value, rest]);
        }
        if looks_secret(key) {
            self.add(&filled, "******");
        }
        passwords_in_url(&filled).for_each(|password| self.add(password, "******"));
        Ok(filled)
    }

    pub fn add_all(&mut self, others: &Self) {
        others.0.iter().for_each(|(value, stand_in)| self.add(value, stand_in));
    }

    /// Also hides the secret options that the job does not use, that are short, or that are in comments.
    pub fn hide_in_script(&self, script: &str) -> String {
        let (mut pieces, mut shown) = (script.split('\'').peekable(), Vec::<String>::new());
        while let Some(piece) = pieces.next() {
            let is_variable =
                piece.strip_prefix("${").and_then(|it| it.strip_suffix('}')).is_some_and(is_name);
            if matches!(&shown[..], [.., key, equals] if is_assignment(equals) && looks_secret(key))
                && !is_variable
            {
                // A doubled quote is part of the value.
                let mut ends_the_script = false;
                while !ends_the_script && pieces.next_if_eq(&"").is_some() {
                    ends_the_script = pieces.next().is_none();
                }
                shown.push("******".to_owned());
                shown.extend(ends_the_script.then(String::new));
            } else {
                let passwords = (passwords_in_url(piece).chain(bare_settings(piece)))
                    .chain(piece.split_whitespace().flat_map(passwords_in_url))
                    .filter(|it| !it.is_empty() && !it.starts_with("${"));
                shown.push(
                    passwords.fold(piece.to_owned(), |text, password| text.replace(password, "******")),
                );
            }
        }
        self.hide(&shown.join("'"))
    }

    /// Every message passes through here before it reaches a log, a status or a terminal.
    pub fn hide(&self, message: &str) -> String {
        self.0.iter().fold(message.to_owned(), |text, (value, stand_in)| text.replace(value, stand_in))
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `key.format` names no secret, while `ssl.key` and `access-key` do.
fn looks_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    let anywhere =
        ["password", "passwd", "passphrase", "secret", "jaas", "credential", "user-info", "user.info"];
    let at_the_end = ["key", "key.pem", "token", "pwd", "authorization"];
    // These are datagen's, where the middle is a column's name.
    !key.starts_with("fields.")
        && (anywhere.iter().any(|word| key.contains(word))
            || at_the_end.iter().any(|word| key.ends_with(word)))
}

/// A comment may follow the sign.
fn is_assignment(between_quotes: &str) -> bool {
    between_quotes.split(['-', '/']).next().is_some_and(|sign| sign.trim() == "=")
}

/// The secret of each `SET key = value` that has no quotes.
fn bare_settings(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', ';']).filter_map(|line| {
        let (before, value) = line.split_once('=')?;
        let mut words = before.split_whitespace().rev();
        let is_secret = looks_secret(words.next()?) && words.next()?.to_uppercase().ends_with("SET");
        value.split_whitespace().next().filter(|_| is_secret && !value.trim_start().starts_with(['-', '/']))
    })
}

/// The one before the host, and those in the query.
fn passwords_in_url(value: &str) -> impl Iterator<Item = &str> {
    let query = value.split_once("://").and_then(|(_, rest)| rest.split_once('?')).unwrap_or_default().1;
    let named = query.split('&').filter_map(|pair| pair.split_once('='));
    named.filter(|(name, _)| looks_secret(name)).map(|(_, secret)| secret).chain(password_before_host(value))
}

fn password_before_host(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} secrets", self.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_shows_no_secret_that_the_job_does_not_know_of() {
        let script = "-- it's 'password'='old'\n'sasl.jaas.config' = 'a''b', 'token' = '${T}', 'url' = 'x://me:pw@h', 'a' = 'b'";
        let shown = "-- it's 'password'='******'\n'sasl.jaas.config' = '******', 'token' = '${T}', 'url' = 'x://me:******@h', 'a' = 'b'";
        assert_eq!(Secrets::default().hide_in_script(script), shown);
        for script in [
            "-- x://a/b\n-- y://me:hunter2@h",
            "-- SET s3.secret-key=hunter2;",
            "'password' = /* a */ 'hunter2'",
        ] {
            assert_eq!(Secrets::default().hide_in_script(script), script.replace("hunter2", "******"));
        }
    }

    #[test]
    fn a_secret_that_contains_another_is_hidden_whole() {
        let mut secrets = Secrets::default();
        secrets.add("pass", "${A}");
        secrets.add("password1", "${B}");
        assert_eq!(secrets.hide("bad password1, bad pass"), "bad ${B}, bad ${A}");
    }
}
