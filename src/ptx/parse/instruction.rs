//! One instruction and its operands.

use super::{
    constant::{integer, literal},
    tokens::{Cursor, Parsed, Token},
};
use crate::ptx::syntax::{Instruction, Literal, Operand, Origin};
use std::sync::Arc;

pub fn instruction(cursor: &mut Cursor, origins: Arc<[Origin]>) -> Parsed<Instruction> {
    let line = cursor.next.line;
    let guard = if cursor.eat("@") {
        let negated = cursor.eat("!");
        Some((cursor.name("a predicate")?, negated))
    } else {
        None
    };
    let opcode = cursor.name("an instruction")?;
    let modifiers = std::iter::from_fn(|| cursor.dotted().map(str::to_owned)).collect();
    let operands = match cursor.next.text {
        ";" | "}" => Vec::new(),
        _ if opcode == "call" => cursor.separated(call_operand)?,
        _ => cursor.separated(operand)?,
    };
    cursor.expect(";")?;
    Ok(Instruction { guard, opcode, modifiers, operands, line, origins })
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
    } else if name_follows && cursor.eat("-") {
        suffixed(cursor).map(|name| Operand::Name(format!("-{name}")))
    } else {
        literal(cursor).map(Operand::Number)
    }
}

fn suffixed(cursor: &mut Cursor) -> Parsed<String> {
    let mut name = cursor.name("a name")?;
    while let Some(suffix) = cursor.take(Token::Dotted) {
        name.push_str(suffix);
    }
    Ok(name)
}

fn named(cursor: &mut Cursor) -> Parsed<Operand> {
    let name = suffixed(cursor)?;
    if cursor.eat("+") {
        Ok(Operand::Offset(name, integer(cursor)?))
    } else if cursor.at("-") {
        let message = format!("an offset from `{name}` must start with `+`");
        Err(cursor.error(cursor.next.line, message, format!("Write a negative offset as `{name}+-4`.")))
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
