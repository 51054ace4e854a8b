//! What Flink's queries and expressions have that standard SQL has not.
//!
//! The dialect also counts the terms that are parsed. That bounds both the parser's backtracking and
//! the height of a chain such as `a + a + ...`, which its own recursion limit does not see.

use std::cell::Cell;

use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident, ObjectName,
};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::{Keyword, RESERVED_FOR_IDENTIFIER};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token};

use super::{Parsed, fail, here, identifier, name, parenthesized, sees, takes};
use crate::expr;
use crate::limits::{MAX_TERMS, check_height};

#[derive(Debug, Default)]
pub struct Flink {
    terms: Cell<usize>,
    exhausted_at: Cell<Option<Location>>,
}

impl Flink {
    /// Where the script passed the limit on terms, if it did.
    pub fn exhausted_at(&self) -> Option<Location> {
        self.exhausted_at.get()
    }

    fn count_term(&self, parser: &Parser) -> Parsed<()> {
        self.terms.set(self.terms.get() + 1);
        if self.terms.get() <= MAX_TERMS {
            return Ok(());
        }
        self.exhausted_at.set(self.exhausted_at.get().or(Some(here(parser))));
        Err(ParserError::RecursionLimitExceeded)
    }
}

impl Dialect for Flink {
    fn is_identifier_start(&self, ch: char) -> bool {
        ch.is_alphabetic() || ch == '_'
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        ch.is_alphanumeric() || ch == '_' || ch == '$'
    }

    fn is_delimited_identifier_start(&self, ch: char) -> bool {
        ch == '`'
    }

    /// Otherwise sqlparser drops an error that follows NOT, and reads the word as a name.
    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        keyword == Keyword::NOT || RESERVED_FOR_IDENTIFIER.contains(&keyword)
    }

    fn require_interval_qualifier(&self) -> bool {
        true
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_group_by_expr(&self) -> bool {
        true
    }

    fn supports_table_versioning(&self) -> bool {
        true
    }

    fn supports_unicode_string_literal(&self) -> bool {
        true
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        if let Err(error) = self.count_term(parser) {
            return Some(Err(error));
        }
        if sees(parser, "TABLE") && matches!(parser.peek_nth_token_ref(1).token, Token::Word(_)) {
            return Some(table_argument(parser));
        }
        super::recognize::carry(parser).or_else(|| expr::parse_prefix(parser))
    }

    fn parse_infix(&self, parser: &mut Parser, operand: &Expr, precedence: u8) -> Option<Parsed<Expr>> {
        if let Err(error) = self.count_term(parser) {
            return Some(Err(error));
        }
        // BETWEEN SYMMETRIC copies its operand, and a copy recurses.
        if (sees(parser, "BETWEEN") || sees(parser, "NOT BETWEEN"))
            && let Err(message) = check_height(operand)
        {
            return Some(fail(here(parser), message));
        }
        expr::parse_infix(parser, operand, precedence)
    }
}

/// `TABLE t PARTITION BY (a, b)`, the first argument of a window function, becomes the call `TABLE(t, a, b)`.
fn table_argument(parser: &mut Parser) -> Parsed<Expr> {
    let word = identifier(parser)?;
    let mut arguments = vec![Expr::CompoundIdentifier(name(parser)?)];
    if takes(parser, "PARTITION BY") {
        let is_list = parser.peek_token_ref().token == Token::LParen;
        let keys = if is_list { parenthesized(parser, identifier)? } else { vec![identifier(parser)?] };
        arguments.extend(keys.into_iter().map(Expr::Identifier));
    }
    if sees(parser, "ORDER BY") {
        return fail(here(parser), "a window function's table takes no ORDER BY; remove it");
    }
    Ok(call(word, arguments))
}

pub fn call(name: Ident, arguments: Vec<Expr>) -> Expr {
    let args = arguments.into_iter().map(|expr| FunctionArg::Unnamed(FunctionArgExpr::Expr(expr))).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![name]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}
