//! Fills `${NAME}` in option values, and remembers every value that must never be shown.
//!
//! Filling happens after parsing, so a variable's text cannot change the script around it.

use weir_dataflow::Secrets;

use crate::error::{Result, SqlError};
use crate::parse::ast::Property;

/// Gives the text that takes the place of an unset variable.
pub type StandIn<'a> = &'a dyn Fn(&str) -> String;

pub struct Variables<'a> {
    pub lookup: &'a dyn Fn(&str) -> Option<String>,
    pub stand_in: Option<StandIn<'a>>,
    pub secrets: Secrets,
}

impl Variables<'_> {
    /// `${` that no name and `}` follow is ordinary text. Also returns whether a stand-in was used.
    pub fn fill(&mut self, property: &Property) -> Result<(String, bool)> {
        let mut pieces = property.value.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        let mut stands_in = false;
        for piece in pieces {
            let Some((name, rest)) = piece.split_once('}').filter(|(name, _)| is_name(name)) else {
                filled.extend(["${", piece]);
                continue;
            };
            let value = (self.lookup)(name);
            stands_in |= value.is_none();
            let value = value.or_else(|| Some(self.stand_in?(name))).ok_or_else(|| {
                let key = &property.key;
                SqlError::new(
                    property.at,
                    format!("option '{key}' uses the variable {name}, which is not set"),
                )
            })?;
            self.secrets.add(&value, &format!("${{{name}}}"));
            filled.extend([&value, rest]);
        }
        if looks_secret(&property.key) {
            self.secrets.add(&filled, "******");
        }
        passwords_in_url(&filled).for_each(|password| self.secrets.add(password, "******"));
        Ok((filled, stands_in))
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
