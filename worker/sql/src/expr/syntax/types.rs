//! Flink's spelling of types. TIMESTAMP_LTZ becomes sqlparser's `TIMESTAMP WITH TIME ZONE`, which
//! Flink does not otherwise have.

use sqlparser::ast::{
    ArrayElemTypeDef, DataType, IntervalFields, MapBracketKind, StructBracketKind, StructField, TimezoneInfo,
};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::{Parsed, one_of, takes, word_at};
use crate::expr::types::MULTISET;
use crate::limits::MAX_NESTING;

pub const INTERVAL_UNITS: [&str; 6] = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"];

/// Leaves a NOT NULL after the whole type to the caller.
pub fn parse_type(parser: &mut Parser) -> Parsed<DataType> {
    parse_column_type(parser).map(|(data_type, _)| data_type)
}

/// Also tells of each part whether it is NOT NULL, an inner part before the one that holds it.
pub fn parse_column_type(parser: &mut Parser) -> Parsed<(DataType, Vec<bool>)> {
    let mut types = Types { parser, half_closed: false, required: Vec::new() };
    let data_type = types.any(0)?;
    if types.half_closed {
        return parser.expected_ref("one `>`", parser.get_current_token());
    }
    Ok((data_type, types.required))
}

struct Types<'a, 'p> {
    parser: &'a mut Parser<'p>,
    /// `>>` is one token. This says that its second half is still to be read.
    half_closed: bool,
    required: Vec<bool>,
}

impl Types<'_, '_> {
    fn any(&mut self, mut depth: usize) -> Parsed<DataType> {
        let mut data_type = self.unsuffixed(depth)?;
        while !self.half_closed
            && let Some(word) = one_of(self.parser, &["ARRAY", "MULTISET"])
        {
            depth = deeper(depth)?;
            self.required.push(false);
            data_type = if word == "ARRAY" { array(data_type) } else { multiset(data_type) };
        }
        Ok(data_type)
    }

    fn unsuffixed(&mut self, depth: usize) -> Parsed<DataType> {
        let word = word_at(self.parser, 0).unwrap_or_default();
        if takes(self.parser, "INTERVAL") {
            let fields = if interval_units(self.parser)? == "MONTH" {
                IntervalFields::YearToMonth
            } else {
                IntervalFields::DayToSecond
            };
            return Ok(DataType::Interval { fields: Some(fields), precision: None });
        }
        if !["ARRAY", "MAP", "MULTISET", "ROW", "TIMESTAMP", "TIMESTAMP_LTZ"].contains(&word.as_str()) {
            let simple = self.parser.parse_data_type()?;
            // The parser takes the first suffix of `INT ARRAY` itself.
            self.required.extend(matches!(simple, DataType::Array(_)).then_some(false));
            return Ok(simple);
        }
        self.parser.advance_token();
        if word.starts_with("TIMESTAMP") {
            return self.timestamp(word == "TIMESTAMP_LTZ");
        }
        if word == "ROW" && self.parser.consume_token(&Token::LParen) {
            let row = self.row(depth)?;
            return self.close(&Token::RParen).map(|()| row);
        }
        self.parser.expect_token(&Token::Lt)?;
        let data_type = match word.as_str() {
            "ARRAY" => array(self.part(depth)?),
            "MULTISET" => multiset(self.part(depth)?),
            "MAP" => {
                let key = self.part(depth)?;
                self.close(&Token::Comma)?;
                DataType::Map(Box::new(key), Box::new(self.part(depth)?), MapBracketKind::AngleBrackets)
            }
            _ => self.row(depth)?,
        };
        if self.half_closed || self.parser.consume_token(&Token::ShiftRight) {
            self.half_closed = !self.half_closed;
        } else {
            self.close(&Token::Gt)?;
        }
        Ok(data_type)
    }

    fn close(&mut self, token: &Token) -> Parsed<()> {
        if self.half_closed {
            return self.parser.expected_ref("one `>`", self.parser.get_current_token());
        }
        self.parser.expect_token(token).map(drop)
    }

    /// Flink does not enforce NOT NULL inside a value either.
    fn part(&mut self, depth: usize) -> Parsed<DataType> {
        let data_type = self.any(deeper(depth)?)?;
        let required = !self.half_closed && !takes(self.parser, "NULL") && takes(self.parser, "NOT NULL");
        self.required.push(required);
        Ok(data_type)
    }

    fn row(&mut self, depth: usize) -> Parsed<DataType> {
        let mut fields = Vec::new();
        loop {
            let field_name = Some(self.parser.parse_identifier()?);
            fields.push(StructField { field_name, field_type: self.part(depth)?, options: None });
            // A field may be followed by a description.
            if !self.half_closed && matches!(self.parser.peek_token_ref().token, Token::SingleQuotedString(_))
            {
                self.parser.advance_token();
            }
            if self.half_closed || !self.parser.consume_token(&Token::Comma) {
                return Ok(DataType::Struct(fields, StructBracketKind::AngleBrackets));
            }
        }
    }

    fn timestamp(&mut self, local: bool) -> Parsed<DataType> {
        let digits = self.parser.parse_optional_precision()?;
        if local || takes(self.parser, "WITH LOCAL TIME ZONE") {
            return Ok(DataType::Timestamp(digits, TimezoneInfo::WithTimeZone));
        }
        if takes(self.parser, "WITH TIME ZONE") {
            return self.parser.expected_ref("WITH LOCAL TIME ZONE", self.parser.get_current_token());
        }
        takes(self.parser, "WITHOUT TIME ZONE");
        Ok(DataType::Timestamp(digits, TimezoneInfo::None))
    }
}

fn array(element: DataType) -> DataType {
    DataType::Array(ArrayElemTypeDef::AngleBracket(Box::new(element)))
}

fn multiset(element: DataType) -> DataType {
    DataType::Map(Box::new(element), Box::new(DataType::Int(None)), MULTISET)
}

/// Reads units such as `DAY(3) TO SECOND`, and gives the smallest of their family.
pub fn interval_units(parser: &mut Parser) -> Parsed<&'static str> {
    let unit = |parser: &mut Parser| match one_of(parser, &INTERVAL_UNITS) {
        Some(unit) => parser.parse_optional_precision().map(|_| unit),
        None => parser.expected_ref("a unit from YEAR to SECOND", parser.peek_token_ref()),
    };
    let first = unit(parser)?;
    if takes(parser, "TO") {
        unit(parser)?;
    }
    Ok(if matches!(first, "YEAR" | "MONTH") { "MONTH" } else { "MILLISECOND" })
}

fn deeper(depth: usize) -> Parsed<usize> {
    if depth < MAX_NESTING { Ok(depth + 1) } else { Err(ParserError::RecursionLimitExceeded) }
}
