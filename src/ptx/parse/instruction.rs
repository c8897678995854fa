//! One instruction and its operands.

use super::{
    constant::{integer, literal},
    tokens::{Cursor, Parsed, Token},
};
use crate::ptx::syntax::{self, Guard, Instruction, Literal, Origin, Span};
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

type Operand = syntax::Operand<Span>;

pub fn instruction(cursor: &mut Cursor, origins: Arc<[Origin]>) -> Parsed<Instruction> {
    let (line, start) = (cursor.next.line, cursor.next.offset);
    let guard = match cursor.eat("@") {
        true => Some(Guard { is_negated: cursor.eat("!"), predicate: cursor.name_span("a predicate")? }),
        false => None,
    };
    let is_call = cursor.at("call");
    let mut words: SmallVec<_> = smallvec![cursor.name_span("an instruction")?];
    while let Some(word) = cursor.dotted() {
        words.push(cursor.previous_end - word.len()..cursor.previous_end);
    }
    let operands = match cursor.next.text {
        ";" | "}" => Vec::new(),
        _ => cursor.separated(if is_call { call_operand } else { operand })?,
    };
    cursor.expect(";")?;
    Ok(Instruction { guard, words, operands, span: start..cursor.previous_end, line, origins })
}

/// In a call, parentheses hold a list; elsewhere they hold a constant.
fn call_operand(cursor: &mut Cursor) -> Parsed<Operand> {
    if cursor.eat("(") { cursor.list(")", operand).map(Operand::List) } else { operand(cursor) }
}

fn operand(cursor: &mut Cursor) -> Parsed<Operand> {
    let first = single(cursor)?;
    Ok(if cursor.eat("|") { Operand::Pair(Box::new(first), Box::new(single(cursor)?)) } else { first })
}

fn single(cursor: &mut Cursor) -> Parsed<Operand> {
    let is_name = |token, text| token == Token::Name && text != "WARP_SZ";
    let name_follows = is_name(cursor.second.token, cursor.second.text);
    if is_name(cursor.next.token, cursor.next.text) {
        named(cursor)
    } else if cursor.eat("{") {
        cursor.list("}", single).map(Operand::Vector)
    } else if cursor.eat("[") {
        bracketed(cursor)
    } else if name_follows && cursor.eat("!") {
        suffixed(cursor).map(Operand::Not)
    } else if name_follows && cursor.at("-") {
        let start = cursor.advance().offset;
        suffixed(cursor).map(|name| Operand::Name(start..name.end))
    } else {
        literal(cursor).map(Operand::Number)
    }
}

fn suffixed(cursor: &mut Cursor) -> Parsed<Span> {
    let start = cursor.name_span("a name")?.start;
    while cursor.dotted().is_some() {}
    Ok(start..cursor.previous_end)
}

fn named(cursor: &mut Cursor) -> Parsed<Operand> {
    let (text, name) = (cursor.next.text, suffixed(cursor)?);
    if cursor.eat("+") {
        Ok(Operand::Offset(name, integer(cursor)?))
    } else if cursor.at("-") {
        let message = format!("an offset from `{text}` must start with `+`");
        Err(cursor.error(cursor.next.line, message, format!("Write a negative offset as `{text}+-4`.")))
    } else if cursor.eat("[") {
        let index = cursor.nested(single)?;
        cursor.expect("]")?;
        Ok(Operand::Indexed(name, Box::new(index)))
    } else {
        Ok(Operand::Name(name))
    }
}

fn bracketed(cursor: &mut Cursor) -> Parsed<Operand> {
    let line = cursor.next.line;
    let mut parts = cursor.list("]", single)?;
    if parts.len() > 1 {
        return Ok(Operand::List(parts));
    }
    // `.unified` says where the variable lives, and does not change the address.
    cursor.eat(".unified");
    match parts.pop() {
        Some(Operand::Name(base)) => Ok(Operand::Address { base: Some(base), offset: 0 }),
        Some(Operand::Offset(base, offset)) => Ok(Operand::Address { base: Some(base), offset }),
        Some(Operand::Number(Literal::Int(offset))) => Ok(Operand::Address { base: None, offset }),
        _ => Err(cursor.error(line, "these brackets hold no address", "Write `[name]` or `[name+offset]`.")),
    }
}
