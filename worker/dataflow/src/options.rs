//! A table's `WITH` options. Each is taken once, so that whatever is left can be refused by name.
//!
//! No error from here shows a value, since any value may be a secret.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use crate::{Error, Result, units};

#[derive(Clone, Default)]
pub struct Options {
    values: BTreeMap<String, String>,
    asked: Vec<String>,
    stand_ins: Vec<String>,
    /// Goes before every key that is asked for.
    prefix: String,
}

impl Options {
    /// The keys that have not been taken.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    /// Says that the value of `key` only stands in for one that is not known yet. It is not parsed.
    pub fn stands_in(&mut self, key: &str) {
        self.stand_ins.push(key.to_owned());
    }

    /// Lets `take` ask for keys without their `prefix`.
    pub fn within<T>(&mut self, prefix: &str, take: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.prefix.len();
        self.prefix.push_str(prefix);
        let taken = take(self);
        self.prefix.truncate(outer);
        taken
    }

    /// `key` as the user spells it.
    pub fn full_key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    pub fn has(&self, key: &str) -> bool {
        self.values.contains_key(&self.full_key(key))
    }

    pub fn take(&mut self, key: &str) -> Option<String> {
        let key = self.full_key(key);
        let value = self.values.remove(&key);
        self.asked.push(key);
        value
    }

    pub fn require(&mut self, key: &str) -> Result<String> {
        self.take(key).ok_or_else(|| {
            let key = self.full_key(key);
            let remedy = match closest(&key, self.keys()) {
                Some(near) => format!("is '{near}' a misspelling of it?"),
                None => "add it to the WITH clause".into(),
            };
            Error::invalid(format!("option '{key}' is required; {remedy}"))
        })
    }

    /// Takes an option through `parse`, whose error says what was expected.
    pub fn take_with<T, E: Display>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let (text, key) = (self.take(key), self.full_key(key));
        let parsed = text.filter(|_| !self.stand_ins.contains(&key)).map(|text| parse(&text)).transpose();
        parsed.map_err(|expected| Error::invalid(format!("option '{key}' has a bad value: {expected}")))
    }

    /// Takes an option that names one of `choices`, in any letter case, and with `_` for `-`.
    pub fn take_choice<T: Clone>(&mut self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.take_with(key, |text| {
            let plain = |word: &str| word.trim().to_lowercase().replace('_', "-");
            let chosen = choices.iter().find(|(name, _)| plain(name) == plain(text));
            chosen.map(|(_, value)| value.clone()).ok_or_else(|| {
                let names = Vec::from_iter(choices.iter().map(|(name, _)| format!("'{name}'")));
                format!("expected {}", names.join(" or "))
            })
        })
    }

    pub fn take_number<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<Option<T>> {
        self.take_with(key, |text| text.trim().parse().map_err(|why| format!("expected a number ({why})")))
    }

    pub fn take_bool(&mut self, key: &str) -> Result<Option<bool>> {
        self.take_with(key, |text| text.trim().to_lowercase().parse().or(Err("expected 'true' or 'false'")))
    }

    pub fn take_duration(&mut self, key: &str) -> Result<Option<Duration>> {
        self.take_with(key, units::duration)
    }

    /// Refuses the first option that nobody took. `owner` is, for example, `connector 'print'`.
    pub fn finish(self, owner: impl Display) -> Result<()> {
        let Some(key) = self.keys().next() else { return Ok(()) };
        let remedy = match closest(key, self.asked.iter().map(String::as_str)) {
            Some(near) => format!("did you mean '{near}'?"),
            None if self.asked.is_empty() => "it takes no options".into(),
            None => format!("it takes: {}", self.asked.join(", ")),
        };
        Err(Error::invalid(format!("{owner} has no option '{key}'; {remedy}")))
    }
}

fn closest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.map(|candidate| (strsim::damerau_levenshtein(word, candidate), candidate));
    scored.filter(|(distance, _)| *distance <= 2).min().map(|(_, candidate)| candidate)
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Options {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self { values: pairs.into_iter().map(|(k, v)| (k.into(), v.into())).collect(), ..Self::default() }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_option_is_refused_with_the_right_spelling() {
        let mut options = Options::from_iter([("prot", "9000")]);
        assert_eq!(options.take_number::<u16>("port"), Ok(None));
        let error = options.finish("connector 'socket'").unwrap_err();
        assert_eq!(error.message, "connector 'socket' has no option 'prot'; did you mean 'port'?");
    }

    #[test]
    fn values_are_never_shown() {
        let mut options = Options::from_iter([("port", "hunter2")]);
        assert_eq!(format!("{options:?}"), r#"{"port"}"#);
        assert!(!options.take_number::<u16>("port").unwrap_err().message.contains("hunter2"));
    }
}
