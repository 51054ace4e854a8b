//! MATCH_RECOGNIZE, of which sqlparser reads too little, and only after a table's name.
//!
//! A dialect can add expressions, but no kind of relation. So `t MATCH_RECOGNIZE (...)` is first [`wrap`]ped
//! as `TABLE(...)` around an expression. That [`carries`](carry) the relation and the clause's tokens through
//! the syntax tree, and the binder [`read`]s them.

use std::collections::BTreeMap;

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, OrderByExpr, SetExpr,
    TableFactor, TableWithJoins,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::dialect::call;
use super::{Parsed, expect, fail, here, identifier, parse, sees, takes, variables};
use crate::error::{Result, SqlError};
use crate::expr::aggregate_function;

/// The name of the call that carries a clause. No script can spell it.
const CARRIER: &str = "\0MATCH_RECOGNIZE";

pub struct Recognize {
    pub at: Location,
    pub partition: Vec<Expr>,
    pub order: Vec<OrderByExpr>,
    pub measures: Vec<(Expr, Ident)>,
    pub skip: SkipTo,
    pub pattern: Vec<variables::Variable>,
    pub within: Option<Expr>,
    pub definitions: Vec<(Ident, Expr)>,
}

pub enum SkipTo {
    NextRow,
    PastLastRow,
    First(Ident),
    Last(Ident),
}

/// Turns each `t MATCH_RECOGNIZE (...)` into `TABLE(MATCH_RECOGNIZE SELECT * WITH t MATCH_RECOGNIZE (...))`.
/// The SELECT is there to hold `t`, as an expression can hold a query and no relation.
pub fn wrap(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    // For each open parenthesis: where the last relation inside it starts, and whether it opens a clause.
    let mut open = vec![(0, false)];
    let mut inserted = BTreeMap::<usize, Vec<TokenWithSpan>>::new();
    for (index, token) in tokens.iter().enumerate() {
        let (depth, before) = (open.len() - 1, &tokens[index.saturating_sub(1)]);
        let placed = |token| TokenWithSpan::new(token, before.span);
        match &token.token {
            Token::LParen => {
                let start = open[depth].0;
                let is_clause = keyword(before) == Keyword::MATCH_RECOGNIZE && start + 1 < index;
                if is_clause {
                    let word = Token::make_keyword;
                    let opening = [word("TABLE"), Token::LParen, word("MATCH_RECOGNIZE")];
                    let opening = opening.into_iter().chain([word("SELECT"), Token::Mul, word("WITH")]);
                    inserted.entry(start).or_default().extend(opening.map(placed));
                }
                open.push((index + 1, is_clause));
            }
            Token::RParen if depth > 0 => {
                let closed = open.pop().filter(|&(_, is_clause)| is_clause);
                inserted.extend(closed.map(|_| (index + 1, vec![token.clone()])));
            }
            Token::Comma | Token::SemiColon => open[depth].0 = index + 1,
            _ if matches!(keyword(token), Keyword::FROM | Keyword::JOIN) && before.token != Token::Period => {
                open[depth].0 = index + 1;
            }
            _ => {}
        }
    }
    let mut wrapped = Vec::with_capacity(tokens.len());
    for (index, token) in tokens.into_iter().enumerate() {
        wrapped.extend(inserted.remove(&index).into_iter().flatten().chain([token]));
    }
    wrapped.extend(inserted.into_values().flatten());
    wrapped
}

fn keyword(token: &TokenWithSpan) -> Keyword {
    if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword }
}

/// For `Dialect::parse_prefix`: reads what [`wrap`] has put inside `TABLE(...)`.
pub fn carry(parser: &mut Parser) -> Option<Parsed<Expr>> {
    sees(parser, "MATCH_RECOGNIZE SELECT").then(|| {
        let span = parser.next_token().span;
        let mut holder = parser.parse_query()?;
        expect(parser, "WITH")?;
        if let SetExpr::Select(select) = &mut *holder.body {
            select.from = vec![TableWithJoins { relation: parser.parse_table_factor()?, joins: Vec::new() }];
        }
        let mut carried = vec![Expr::Subquery(holder)];
        if !sees(parser, "MATCH_RECOGNIZE") {
            return parser.expected_ref("MATCH_RECOGNIZE after one table", parser.peek_token_ref());
        }
        let mut depth = 0;
        while depth > 0 || carried.len() < 3 {
            let token = parser.next_token();
            match token.token {
                Token::LParen => depth += 1,
                Token::RParen => depth -= 1,
                Token::EOF | Token::SemiColon => return parser.expected(") to end MATCH_RECOGNIZE", token),
                _ => {}
            }
            carried.push(Expr::Wildcard(AttachedToken(token)));
        }
        Ok(call(Ident::with_span(span, CARRIER), carried))
    })
}

pub fn is_carrier(call: &Function) -> bool {
    call.name.to_string() == CARRIER
}

/// The relation and the clause that `call` carries.
pub fn read(call: Function) -> Result<(TableFactor, Recognize)> {
    let (mut relation, mut tokens) = (None, Vec::new());
    for argument in if let FunctionArguments::List(list) = call.args { list.args } else { Vec::new() } {
        match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Wildcard(token))) => tokens.push(token.0),
            FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Subquery(query))) => {
                if let SetExpr::Select(mut select) = *query.body {
                    relation = select.from.pop().map(|table| table.relation);
                }
            }
            _ => {}
        }
    }
    let clause = parse(without_final(tokens)?, clause)?;
    let misplaced =
        || SqlError::new(clause.at, "MATCH_RECOGNIZE belongs right after a table, a view or a subquery");
    Ok((relation.ok_or_else(misplaced)?, clause))
}

/// FINAL is what a measure means anyway.
fn without_final(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let (mut kept, mut defines) = (Vec::new(), false);
    for (index, token) in tokens.iter().enumerate() {
        let Token::Word(word) = &token.token else {
            kept.push(token.clone());
            continue;
        };
        let precedes_operand = match tokens.get(index + 1..index + 3).map(|it| (&it[0].token, &it[1].token)) {
            Some((Token::Word(next), Token::LParen)) => {
                matches!(next.keyword, Keyword::FIRST | Keyword::LAST)
                    || aggregate_function(&next.value.to_lowercase()).is_some()
            }
            Some((Token::Word(next), Token::Period)) => next.keyword == Keyword::NoKeyword,
            _ => false,
        };
        let is =
            |name| precedes_operand && word.quote_style.is_none() && word.value.eq_ignore_ascii_case(name);
        defines |= word.keyword == Keyword::DEFINE;
        if is("RUNNING") || (is("FINAL") && defines) {
            let message = "DEFINE is always RUNNING and MEASURES always FINAL; remove this word";
            return Err(SqlError::new(token.span.start, message));
        }
        kept.extend((!is("FINAL")).then(|| token.clone()));
    }
    Ok(kept)
}

fn clause(parser: &mut Parser) -> Parsed<Recognize> {
    let at = parser.next_token().span.start;
    parser.expect_token(&Token::LParen)?;
    let partition = list(parser, "PARTITION BY", Parser::parse_expr)?;
    let order = list(parser, "ORDER BY", Parser::parse_order_by_expr)?;
    let measures = list(parser, "MEASURES", |parser| {
        let value = parser.parse_expr()?;
        expect(parser, "AS")?;
        Ok((value, identifier(parser)?))
    })?;
    if sees(parser, "ALL ROWS") {
        return fail(here(parser), "ALL ROWS PER MATCH is not supported; use ONE ROW PER MATCH");
    }
    takes(parser, "ONE ROW PER MATCH");
    let skip = if takes(parser, "AFTER MATCH SKIP") { skip(parser)? } else { SkipTo::NextRow };
    expect(parser, "PATTERN")?;
    let pattern = variables::sequence(parser)?;
    let within = takes(parser, "WITHIN").then(|| parser.parse_expr()).transpose()?;
    if sees(parser, "SUBSET") {
        return fail(here(parser), "SUBSET is not supported; name each variable, or none for all rows");
    }
    if !sees(parser, "DEFINE") {
        return parser.expected_ref("DEFINE", parser.peek_token_ref());
    }
    let definitions = list(parser, "DEFINE", |parser| {
        let name = identifier(parser)?;
        expect(parser, "AS")?;
        Ok((name, parser.parse_expr()?))
    })?;
    parser.expect_token(&Token::RParen)?;
    Ok(Recognize { at, partition, order, measures, skip, pattern, within, definitions })
}

/// The items after `words`, which may be absent.
fn list<'a, T>(
    parser: &mut Parser<'a>,
    words: &str,
    item: impl FnMut(&mut Parser<'a>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    if takes(parser, words) { parser.parse_comma_separated(item) } else { Ok(Vec::new()) }
}

fn skip(parser: &mut Parser) -> Parsed<SkipTo> {
    Ok(if takes(parser, "PAST LAST ROW") {
        SkipTo::PastLastRow
    } else if takes(parser, "TO NEXT ROW") {
        SkipTo::NextRow
    } else if takes(parser, "TO FIRST") {
        SkipTo::First(identifier(parser)?)
    } else if takes(parser, "TO LAST") || takes(parser, "TO") {
        SkipTo::Last(identifier(parser)?)
    } else {
        return parser
            .expected_ref("PAST LAST ROW, TO NEXT ROW, TO FIRST or TO LAST", parser.peek_token_ref());
    })
}
