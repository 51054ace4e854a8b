//! `CREATE TABLE`, from after the table's name.

use std::rc::Rc;

use sqlparser::ast::Ident;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token};

use super::ast::{
    ColumnDef, ColumnKind, CreateTable, Creation, Elements, Feature, Formula, Merge, Mode, Origin, PrimaryKey,
};
use super::statement::at_end;
use super::{
    Parsed, expect, fail, here, identifier, name, parenthesized, properties, sees, skip_comment, string,
    takes, unsupported,
};
use crate::error::SqlError;
use crate::expr;

const MERGES: [(&str, Merge); 3] =
    [("INCLUDING", Merge::Including), ("EXCLUDING", Merge::Excluding), ("OVERWRITING", Merge::Overwriting)];

const FEATURES: [(&str, Feature); 8] = [
    ("ALL", Feature::All),
    ("CONSTRAINTS", Feature::Constraints),
    ("DISTRIBUTION", Feature::Distribution),
    ("GENERATED", Feature::Generated),
    ("METADATA", Feature::Metadata),
    ("OPTIONS", Feature::Options),
    ("PARTITIONS", Feature::Partitions),
    ("WATERMARKS", Feature::Watermarks),
];

pub fn definition(parser: &mut Parser, creation: Creation) -> Parsed<CreateTable> {
    let (mut elements, mut order) = (Elements::default(), Vec::new());
    if parser.peek_token_ref().token == Token::LParen {
        if matches!(parser.peek_nth_token_ref(2).token, Token::Comma | Token::RParen) {
            order = parenthesized(parser, identifier)?;
        } else {
            parenthesized(parser, |parser| element(parser, &mut elements))?;
        }
    }
    skip_comment(parser)?;
    if sees(parser, "DISTRIBUTED") {
        return unsupported(here(parser), "DISTRIBUTED");
    }
    let partition_keys =
        if takes(parser, "PARTITIONED BY") { parenthesized(parser, identifier)? } else { Vec::new() };
    let options = if takes(parser, "WITH") { properties(parser)? } else { Vec::new() };
    let origin = if takes(parser, "AS") {
        Origin::Query { query: parser.parse_query()?, order }
    } else if let Some(column) = order.first() {
        return fail(column.span.start, format!("column `{}` needs a type", column.value));
    } else if matches!(creation.mode, Mode::Replace | Mode::CreateOrReplace) {
        return fail(here(parser), "expected AS and a query; to replace a table without one, DROP it first");
    } else if takes(parser, "LIKE") {
        Origin::Like(name(parser)?, like_options(parser)?)
    } else if at_end(parser) {
        Origin::Nothing
    } else {
        let expected =
            if options.is_empty() { "WITH and the table's options" } else { "; after the options" };
        return fail(here(parser), format!("expected {expected}"));
    };
    Ok(CreateTable { creation, elements, partition_keys, options, origin })
}

fn like_options(parser: &mut Parser) -> Parsed<Vec<(Merge, Feature)>> {
    let mut options = Vec::new();
    let listed = parser.consume_token(&Token::LParen);
    while listed && !parser.consume_token(&Token::RParen) {
        let at = here(parser);
        let (merge, feature) = (one_of(parser, &MERGES)?, one_of(parser, &FEATURES)?);
        if options.iter().any(|&(_, earlier)| earlier == feature) {
            return fail(at, "LIKE names this feature twice");
        }
        if merge == Merge::Overwriting
            && matches!(
                feature,
                Feature::All | Feature::Constraints | Feature::Distribution | Feature::Partitions
            )
        {
            return fail(at, "OVERWRITING takes only GENERATED, METADATA, OPTIONS or WATERMARKS");
        }
        options.push((merge, feature));
    }
    Ok(options)
}

fn one_of<T: Copy>(parser: &mut Parser, choices: &[(&str, T)]) -> Parsed<T> {
    if let Some(&(_, chosen)) = choices.iter().find(|(word, _)| takes(parser, word)) {
        return Ok(chosen);
    }
    let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
    parser.expected_ref(&format!("one of {}", words.join(", ")), parser.peek_token_ref())
}

pub fn element(parser: &mut Parser, elements: &mut Elements) -> Parsed<()> {
    let at = here(parser);
    if takes(parser, "WATERMARK FOR") {
        let column = identifier(parser)?;
        expect(parser, "AS")?;
        if elements.watermark.replace((column, formula(parser)?)).is_some() {
            return fail(at, "a table has only one WATERMARK");
        }
        return Ok(());
    }
    if opens_primary_key(parser) {
        return primary_key(parser, at, None, elements);
    }
    let name = identifier(parser)?;
    let kind = if takes(parser, "AS") {
        ColumnKind::Computed(formula(parser)?)
    } else {
        let (data_type, required) = expr::parse_column_type(parser)?;
        let data_type =
            expr::data_type(&data_type).or_else(|error| fail(at, SqlError::from(error).message))?;
        let not_null = !takes(parser, "NULL") && takes(parser, "NOT NULL");
        if takes(parser, "METADATA") {
            let key =
                if takes(parser, "FROM") { string(parser, "a metadata key")? } else { name.value.clone() };
            ColumnKind::Metadata { data_type, key, is_virtual: takes(parser, "VIRTUAL") }
        } else {
            if opens_primary_key(parser) {
                primary_key(parser, at, Some(name.clone()), elements)?;
            }
            let declared = expr::as_declared(&data_type, &mut required.into_iter());
            ColumnKind::Physical { data_type, declared, not_null }
        }
    };
    elements.columns.push(ColumnDef { name, kind, place: None });
    skip_comment(parser)
}

fn formula(parser: &mut Parser) -> Parsed<Rc<Formula>> {
    let (start, mut end, mut text) = (parser.index(), here(parser), String::new());
    let expr = parser.parse_expr()?;
    for token in (start..parser.index()).map(|index| parser.token_at(index)) {
        text.extend((std::mem::replace(&mut end, token.span.end) != token.span.start).then_some(' '));
        text += &match &token.token {
            Token::SingleQuotedString(value) => format!("'{}'", value.replace('\'', "''")),
            Token::Word(word) if word.quote_style.is_some() => format!("`{}`", word.value.replace('`', "``")),
            other => other.to_string(),
        };
    }
    Ok(Rc::new(Formula { expr, text }))
}

fn opens_primary_key(parser: &Parser) -> bool {
    sees(parser, "CONSTRAINT") || sees(parser, "PRIMARY KEY")
}

/// Unless it follows its `column`, a key lists its columns.
fn primary_key(
    parser: &mut Parser,
    at: Location,
    column: Option<Ident>,
    elements: &mut Elements,
) -> Parsed<()> {
    let name = takes(parser, "CONSTRAINT").then(|| identifier(parser)).transpose()?;
    expect(parser, "PRIMARY KEY")?;
    let columns = column.map_or_else(|| parenthesized(parser, identifier), |column| Ok(vec![column]))?;
    if !takes(parser, "NOT ENFORCED") {
        return fail(at, "a PRIMARY KEY is never checked, so it must be declared NOT ENFORCED");
    }
    if elements.primary_key.replace(PrimaryKey { at, name, columns }).is_some() {
        return fail(at, "a table has only one PRIMARY KEY");
    }
    Ok(())
}
