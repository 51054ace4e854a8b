//! The PATTERN of a MATCH_RECOGNIZE. As in Flink, it is one sequence of variables, each with its quantifier.

use sqlparser::ast::Ident;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{Parsed, fail, here, identifier, sees};

pub struct Variable {
    pub name: Ident,
    pub quantifier: Option<Quantifier>,
}

#[derive(Clone, Copy)]
pub struct Quantifier {
    pub least: usize,
    pub most: Option<usize>,
    pub reluctant: bool,
}

/// Reads the variables between two parentheses, whose depth the tokenizer has limited.
pub fn sequence(parser: &mut Parser) -> Parsed<Vec<Variable>> {
    parser.expect_token(&Token::LParen)?;
    let mut variables = Vec::new();
    while variables.is_empty() || !parser.consume_token(&Token::RParen) {
        refuse_others(parser)?;
        let mut part = match parser.peek_token_ref().token {
            Token::LParen => sequence(parser)?,
            _ => vec![Variable { name: identifier(parser)?, quantifier: None }],
        };
        refuse_others(parser)?;
        let at = here(parser);
        match (quantifier(parser)?, &mut part[..]) {
            (None, _) => {}
            (given, [Variable { quantifier: bare @ None, .. }]) => *bare = given,
            _ => return fail(at, "a quantifier on a group is not supported; put it on a single variable"),
        }
        variables.append(&mut part);
    }
    Ok(variables)
}

fn refuse_others(parser: &Parser) -> Parsed<()> {
    let message = match (&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token) {
        (Token::Pipe, _) => {
            "alternation with | is not supported; join the conditions of one variable with OR"
        }
        (Token::LBrace, Token::Minus) => "exclusion with {- -} is not supported; remove the brackets",
        (Token::Caret, _) => "the anchor ^ is not supported; remove it",
        (Token::Placeholder(sign), _) if sign == "$" => "the anchor $ is not supported; remove it",
        (_, Token::LParen) if sees(parser, "PERMUTE") => {
            "PERMUTE is not supported; write a query for each order"
        }
        _ => return Ok(()),
    };
    fail(here(parser), message)
}

fn quantifier(parser: &mut Parser) -> Parsed<Option<Quantifier>> {
    let question_mark = Token::Placeholder("?".into());
    let (least, most) = if parser.consume_token(&Token::Mul) {
        (0, None)
    } else if parser.consume_token(&Token::Plus) {
        (1, None)
    } else if parser.consume_token(&question_mark) {
        (0, Some(1))
    } else if parser.consume_token(&Token::LBrace) {
        let least = bound(parser)?;
        let most = if parser.consume_token(&Token::Comma) { bound(parser)? } else { least };
        if least.or(most).is_none() {
            return parser.expected_ref("a number of rows", parser.peek_token_ref());
        }
        parser.expect_token(&Token::RBrace)?;
        (least.unwrap_or(0), most)
    } else {
        return Ok(None);
    };
    Ok(Some(Quantifier { least, most, reluctant: parser.consume_token(&question_mark) }))
}

fn bound(parser: &mut Parser) -> Parsed<Option<usize>> {
    let is_number = matches!(parser.peek_token_ref().token, Token::Number(..));
    is_number.then(|| Ok(parser.parse_literal_uint()? as usize)).transpose()
}
