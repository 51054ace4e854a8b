//! The syntax of Flink's expressions that sqlparser lacks, or reads differently.
//!
//! Invariant: a hook that answers `None` has taken no token.

mod json;
mod types;

use std::ops::ControlFlow;

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{BinaryOperator, CaseWhen, CastKind, Expr, visit_expressions};
use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use self::types::{INTERVAL_UNITS, interval_units};
pub use self::types::{parse_column_type, parse_type};
use super::functions::MAX_REPEATED_TERMS;
use super::literal::INSTANT;
use super::rewrite::{call, text};

type Parsed<T> = Result<T, ParserError>;

/// For `Dialect::parse_prefix`.
pub fn parse_prefix(parser: &mut Parser) -> Option<Parsed<Expr>> {
    if starts_difference(parser) {
        return Some(difference(parser));
    }
    if takes(parser, INSTANT) {
        return Some(parser.parse_literal_string().map(|it| call("$literal", [text(INSTANT), text(&it)])));
    }
    let word = word_at(parser, 0).filter(|_| parser.get_current_token().token != Token::Period)?;
    let (inside, close): (fn(&mut Parser) -> Parsed<Expr>, _) =
        match (word.as_str(), &parser.peek_nth_token_ref(1).token) {
            ("CASE", _) => return Some(case(parser)),
            ("MAP", Token::LBracket) => (map, Token::RBracket),
            ("CAST", Token::LParen) => (|parser| cast(parser, CastKind::Cast), Token::RParen),
            ("TRY_CAST", Token::LParen) => (|parser| cast(parser, CastKind::TryCast), Token::RParen),
            ("TRIM", Token::LParen) => (trim, Token::RParen),
            ("POSITION", Token::LParen) => (position, Token::RParen),
            ("CEILING", Token::LParen) => {
                parser.advance_token();
                return Some(parser.parse_ceil_floor_expr(true));
            }
            ("PI", next) if !matches!(next, Token::LParen | Token::Period) => {
                parser.advance_token();
                return Some(Ok(call("PI", [])));
            }
            ("JSON_EXISTS", Token::LParen) => (json::exists, Token::RParen),
            ("JSON_VALUE", Token::LParen) => (json::value, Token::RParen),
            ("JSON_QUERY", Token::LParen) => (json::query, Token::RParen),
            ("JSON_STRING", Token::LParen) => (json::string, Token::RParen),
            ("JSON_OBJECT", Token::LParen) => (json::object, Token::RParen),
            ("JSON_ARRAY", Token::LParen) => (json::array, Token::RParen),
            ("JSON_OBJECTAGG", Token::LParen) => (json::object_aggregate, Token::RParen),
            ("JSON_ARRAYAGG", Token::LParen) => (json::array_aggregate, Token::RParen),
            _ => return None,
        };
    parser.advance_token();
    parser.advance_token();
    Some(inside(parser).and_then(|expr| parser.expect_token(&close).and_then(|_| filtered(parser, expr))))
}

/// Gives a call the `FILTER (WHERE condition)` that follows it, if one does.
fn filtered(parser: &mut Parser, mut expr: Expr) -> Parsed<Expr> {
    if let Expr::Function(function) = &mut expr
        && parser.peek_nth_token_ref(1).token == Token::LParen
        && takes(parser, "FILTER")
    {
        parser.advance_token();
        expect(parser, "WHERE")?;
        function.filter = Some(Box::new(parser.parse_expr()?));
        parser.expect_token(&Token::RParen)?;
    }
    Ok(expr)
}

/// For `Dialect::parse_infix`.
pub fn parse_infix(parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Parsed<Expr>> {
    let forms =
        ["BETWEEN SYMMETRIC", "NOT BETWEEN SYMMETRIC", "BETWEEN ASYMMETRIC", "NOT BETWEEN ASYMMETRIC"];
    let form = forms.into_iter().find(|form| takes(parser, form))?;
    let mut bounds = || {
        let low = parser.parse_subexpr(precedence)?;
        parser.expect_keyword_is(Keyword::AND)?;
        let name = if form.ends_with("ASYMMETRIC") { "BETWEEN" } else { "BETWEEN SYMMETRIC" };
        let between = call(name, [left.clone(), low, parser.parse_subexpr(precedence)?]);
        Ok(if form.starts_with("NOT") { call("NOT", [between]) } else { between })
    };
    Some(bounds())
}

fn word_at(parser: &Parser, ahead: usize) -> Option<String> {
    match &parser.peek_nth_token_ref(ahead).token {
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_ascii_uppercase()),
        _ => None,
    }
}

/// Takes all of `words`, or none. Not all of them are keywords to sqlparser.
fn takes(parser: &mut Parser, words: &str) -> bool {
    let found =
        words.split(' ').enumerate().all(|(ahead, word)| word_at(parser, ahead).as_deref() == Some(word));
    if found {
        words.split(' ').for_each(|_| parser.advance_token());
    }
    found
}

fn one_of(parser: &mut Parser, choices: &[&'static str]) -> Option<&'static str> {
    choices.iter().copied().find(|words| takes(parser, words))
}

fn expect(parser: &mut Parser, words: &str) -> Parsed<()> {
    if takes(parser, words) { Ok(()) } else { parser.expected_ref(words, parser.peek_token_ref()) }
}

fn precedence(operator: Precedence) -> u8 {
    GenericDialect.prec_value(operator)
}

/// Whether this is `(a - b) unit`. Only what follows the closing parenthesis tells.
fn starts_difference(parser: &Parser) -> bool {
    let (mut depth, mut minus) = (0, false);
    for at in parser.index().. {
        match &parser.token_at(at).token {
            Token::LParen => depth += 1,
            Token::EOF => break,
            _ if depth == 0 => break,
            Token::Minus => minus |= depth == 1,
            Token::RParen if depth > 1 => depth -= 1,
            Token::RParen => {
                return minus
                    && matches!(&parser.token_at(at + 1).token, Token::Word(word)
                    if word.quote_style.is_none() && INTERVAL_UNITS.contains(&word.value.to_uppercase().as_str()));
            }
            _ => {}
        }
    }
    false
}

fn difference(parser: &mut Parser) -> Parsed<Expr> {
    let open = parser.next_token();
    let Expr::BinaryOp { left, op: BinaryOperator::Minus, right } = parser.parse_expr()? else {
        return parser.expected("(time - time) before a unit, or AS before a name in backticks", open);
    };
    parser.expect_token(&Token::RParen)?;
    Ok(call("$between", [text(interval_units(parser)?), *right, *left]))
}

/// `POSITION(part IN text [FROM start])`.
fn position(parser: &mut Parser) -> Parsed<Expr> {
    let part = parser.parse_subexpr(precedence(Precedence::Between))?;
    expect(parser, "IN")?;
    let within = parser.parse_expr()?;
    let start = if takes(parser, "FROM") { Some(parser.parse_expr()?) } else { None };
    Ok(call("POSITION", [part, within].into_iter().chain(start)))
}

fn map(parser: &mut Parser) -> Parsed<Expr> {
    Ok(call("MAP[]", parser.parse_comma_separated(Parser::parse_expr)?))
}

fn cast(parser: &mut Parser, kind: CastKind) -> Parsed<Expr> {
    let expr = Box::new(parser.parse_expr()?);
    parser.expect_keyword_is(Keyword::AS)?;
    Ok(Expr::Cast { kind, expr, data_type: parse_type(parser)?, format: None })
}

/// `TRIM([BOTH | LEADING | TRAILING] [characters] [FROM] text)`.
fn trim(parser: &mut Parser) -> Parsed<Expr> {
    let sides = [("BOTH", "BTRIM"), ("LEADING", "LTRIM"), ("TRAILING", "RTRIM")];
    let name = sides.into_iter().find(|(side, _)| takes(parser, side)).map_or("BTRIM", |(_, name)| name);
    let bare = takes(parser, "FROM");
    let first = parser.parse_expr()?;
    Ok(if !bare && takes(parser, "FROM") {
        call(name, [parser.parse_expr()?, first])
    } else {
        call(name, [first])
    })
}

/// After a subject, each WHEN may list several values.
fn case(parser: &mut Parser) -> Parsed<Expr> {
    let case_token = AttachedToken(parser.next_token());
    let operand =
        if parser.peek_keyword(Keyword::WHEN) { None } else { Some(Box::new(parser.parse_expr()?)) };
    let mut conditions = Vec::new();
    parser.expect_keyword_is(Keyword::WHEN)?;
    loop {
        let first = parser.parse_expr()?;
        let listed = operand.is_some() && parser.consume_token(&Token::Comma);
        let others = if listed { parser.parse_comma_separated(Parser::parse_expr)? } else { Vec::new() };
        let then = parser.expect_keyword(Keyword::THEN)?;
        let result = parser.parse_expr()?;
        if listed && terms(&result) * others.len() > MAX_REPEATED_TERMS {
            return parser.expected("a shorter result for so many values, or WHEN subject IN (values)", then);
        }
        conditions.extend(others.into_iter().map(|condition| CaseWhen { condition, result: result.clone() }));
        conditions.push(CaseWhen { condition: first, result });
        if !parser.parse_keyword(Keyword::WHEN) {
            break;
        }
    }
    let else_result =
        if parser.parse_keyword(Keyword::ELSE) { Some(Box::new(parser.parse_expr()?)) } else { None };
    let end_token = AttachedToken(parser.expect_keyword(Keyword::END)?);
    Ok(Expr::Case { case_token, end_token, operand, conditions, else_result })
}

fn terms(expr: &Expr) -> usize {
    let mut count = 0;
    let _: ControlFlow<()> = visit_expressions(expr, |_| {
        count += 1;
        ControlFlow::Continue(())
    });
    count
}
