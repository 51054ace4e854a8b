//! The topics of a table: a list, or all whose names match a pattern.

use std::fmt::{self, Display};

use regex::bytes::Regex;
use weir_dataflow::{Error, Options, Result};

use crate::whole_name_pattern;

const INTERNAL: [&str; 3] = ["__consumer_offsets", "__transaction_state", "__share_group_state"];

#[derive(Debug)]
pub(super) enum Topics {
    /// Sorted, and never empty.
    Listed(Vec<String>),
    Matching(Regex),
}

impl Topics {
    pub fn from_options(options: &mut Options) -> Result<Self> {
        if options.has("topic") && options.has("topic-pattern") {
            return Err(Error::invalid("options 'topic' and 'topic-pattern' exclude each other; remove one"));
        }
        if options.has("topic-pattern") {
            let pattern = options.take_with("topic-pattern", whole_name_pattern)?;
            return Ok(pattern.map_or_else(|| Self::Listed(vec![String::new()]), Self::Matching));
        }
        let text = options.clone().require("topic")?;
        let names = |text: &str| Vec::from_iter(text.split(';').map(|name| name.trim().to_owned()));
        options.take_with("topic", |text| {
            let expected =
                "expected names of up to 249 letters, digits, `.`, `_` and `-`, with `;` between them";
            names(text).iter().all(|name| is_name(name)).then_some(()).ok_or(expected)
        })?;
        let mut names = names(&text);
        names.sort();
        names.dedup();
        Ok(Self::Listed(names))
    }

    pub fn single(&self) -> Option<&str> {
        match self {
            Self::Listed(names) if names.len() == 1 => Some(&names[0]),
            _ => None,
        }
    }

    pub fn contains(&self, topic: &str) -> bool {
        match self {
            Self::Listed(names) => names.iter().any(|name| name == topic),
            Self::Matching(pattern) => {
                is_name(topic) && !INTERNAL.contains(&topic) && pattern.is_match(topic.as_bytes())
            }
        }
    }
}

fn is_name(name: &str) -> bool {
    (1..=249).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

impl Display for Topics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listed(names) => names.join(";").fmt(f),
            Self::Matching(pattern) => pattern.fmt(f),
        }
    }
}
