//! What Tab offers for the word before the cursor.

use std::collections::BTreeSet;

use weir_sql::Vocabulary;

const KEYWORDS: &str = "\
    ALL ALTER AND ARRAY AS ASC BEGIN BETWEEN BIGINT BOOLEAN BY BYTES CASE CAST CATALOG CATALOGS COLUMNS CREATE \
    CROSS CUMULATE CURRENT DATABASE DATABASES DATE DAY DECIMAL DEFINE DESC DESCRIBE DESCRIPTOR DISTINCT DOUBLE \
    DROP ELSE END ENFORCED EXCEPT EXECUTE EXISTS EXPLAIN FALSE FILTER FLOAT FOR FROM FULL FUNCTIONS GROUP HAVING \
    HELP HOP HOUR IN INNER INSERT INT INTERSECT INTERVAL INTO IS JOIN KEY LATERAL LEFT LIKE LIMIT MAP \
    MATCH_RECOGNIZE MEASURES METADATA MINUTE NOT NULL OF ON OR ORDER OUTER OVER PARTITION PARTITIONED PATTERN \
    PRECEDING PRIMARY QUALIFY QUIT RANGE RESET RIGHT ROW ROWS ROW_NUMBER SECOND SELECT SESSION SET SHOW SMALLINT \
    STATEMENT STRING SYSTEM_TIME TABLE TABLES TEMPORARY THEN TIME TIMESTAMP TIMESTAMP_LTZ TINYINT TRUE TRY_CAST \
    TUMBLE UNION UNNEST USE VALUES VIEW VIEWS VIRTUAL WATERMARK WHEN WHERE WITH";

const BEFORE_A_TABLE: [&str; 6] = ["FROM", "JOIN", "INTO", "TABLE", "VIEW", "DESCRIBE"];

/// Where the word starts, and what may take its place.
pub fn candidates(vocabulary: &Vocabulary, entry: &str, cursor: usize) -> (usize, Vec<String>) {
    let before = entry[..cursor].trim_end_matches(is_in_word);
    let typed = &entry[before.len()..cursor];
    let is_quoted = before.ends_with('`') && before.matches('`').count() % 2 == 1;
    let before = &before[..before.len() - usize::from(is_quoted)];
    let fits = |word: &str| word.to_lowercase().starts_with(&typed.to_lowercase());

    let previous = before.split_whitespace().next_back().unwrap_or_default();
    let wants_table = BEFORE_A_TABLE.iter().any(|word| previous.eq_ignore_ascii_case(word));
    let wants_column = before.ends_with('.');
    let tables = vocabulary.tables.iter();
    let is_named = |table: &str| entry.split(|it| !is_in_word(it)).any(|word| word == table);
    let names_any = tables.clone().any(|(table, _)| is_named(table));
    let columns = (tables.clone())
        .filter(|(table, _)| !wants_table && (is_named(table) || !names_any))
        .flat_map(|(_, columns)| columns);
    let names = tables.map(|(table, _)| table).filter(|_| !wants_column).chain(columns);
    let names = names.filter(|name| fits(name) && !name.contains(char::is_control));
    let mut found = BTreeSet::from_iter(names.map(|name| spelled(name, is_quoted)));

    if !(wants_column || is_quoted || wants_table && !found.is_empty()) {
        let words = KEYWORDS.split(' ').chain(vocabulary.functions.iter().map(String::as_str));
        let is_lower = typed.contains(char::is_lowercase);
        let in_case = |word: &str| if is_lower { word.to_lowercase() } else { word.to_owned() };
        found.extend(words.filter(|word| fits(word)).map(in_case));
    }
    (before.len(), found.into_iter().collect())
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || "_$".contains(letter)
}

fn spelled(name: &str, is_quoted: bool) -> String {
    let is_keyword = KEYWORDS.split(' ').any(|word| word.eq_ignore_ascii_case(name));
    let is_word =
        name.starts_with(|it: char| it.is_alphabetic() || it == '_') && name.chars().all(is_in_word);
    if is_word && !is_keyword && !is_quoted {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}
