//! Declarations of registers, parameters and variables, and their initializers.

use super::{
    constant::{count, integer, literal},
    tokens::{Cursor, Parsed, Token},
};
use crate::ptx::syntax::{Initializer, Literal, Variable};

pub fn is_space(word: &str) -> bool {
    matches!(word, ".reg" | ".param" | ".local" | ".shared" | ".global" | ".const" | ".tex")
}

pub fn is_linkage(word: &str) -> bool {
    matches!(word, ".visible" | ".extern" | ".weak" | ".common")
}

/// Reads any linkage, and tells whether it is `.extern`.
pub fn linkage(cursor: &mut Cursor) -> bool {
    is_linkage(cursor.next.text) && cursor.advance().text == ".extern"
}

/// `.space .type a, b[4] = {…};`.
pub fn variables(cursor: &mut Cursor, is_extern: bool) -> Parsed<Vec<Variable>> {
    let shared = Variable { is_extern, ..qualifiers(cursor)? };
    let variables = cursor.separated(|cursor| {
        let mut variable = declarator(cursor, shared.clone())?;
        if cursor.eat("=") {
            variable.initializer = Some(initializer(cursor)?);
        }
        Ok(variable)
    })?;
    cursor.expect(";")?;
    Ok(variables)
}

/// A list in parentheses, if one is next.
pub fn parameters(cursor: &mut Cursor) -> Parsed<Vec<Variable>> {
    if !cursor.eat("(") {
        return Ok(Vec::new());
    }
    cursor.list(")", |cursor| {
        let variable = qualifiers(cursor)?;
        declarator(cursor, variable)
    })
}

/// Skips `.attribute(…)`, which only says how the host shares a variable or a function.
pub fn attribute(cursor: &mut Cursor) -> Parsed<bool> {
    if !cursor.eat(".attribute") {
        return Ok(false);
    }
    cursor.expect("(")?;
    cursor.list(")", |cursor| {
        cursor.dotted().ok_or_else(|| cursor.expected("`.managed` or `.unified`"))?;
        if cursor.eat("(") { cursor.list(")", integer) } else { Ok(Vec::new()) }
    })?;
    Ok(true)
}

/// Everything before the name.
fn qualifiers(cursor: &mut Cursor) -> Parsed<Variable> {
    let mut variable = Variable {
        name: String::new(),
        space: String::new(),
        ty: String::new(),
        vector: 1,
        align: None,
        dimensions: Vec::new(),
        count: None,
        is_extern: false,
        initializer: None,
        line: cursor.next.line,
    };
    if cursor.eat(".align") {
        variable.align = Some(count(cursor)?);
    }
    if !is_space(cursor.next.text) {
        return Err(cursor.expected("a state space, such as `.param` or `.global`"));
    }
    variable.space = cursor.advance().text[1..].to_owned();
    while variable.ty.is_empty() {
        if attribute(cursor)? {
            continue;
        }
        match cursor.dotted().ok_or_else(|| cursor.expected("a type, such as `.b32`"))? {
            "align" => variable.align = variable.align.max(Some(count(cursor)?)),
            "v2" => variable.vector = 2,
            "v4" => variable.vector = 4,
            ty => variable.ty = ty.to_owned(),
        }
    }
    if variable.space == "param" {
        // These describe what a pointer points to, not the parameter that holds it.
        if cursor.eat(".ptr") && is_space(cursor.next.text) {
            cursor.advance();
        }
        if cursor.eat(".align") {
            count::<u64>(cursor)?;
        }
    }
    Ok(variable)
}

fn declarator(cursor: &mut Cursor, mut variable: Variable) -> Parsed<Variable> {
    variable.line = cursor.next.line;
    variable.name = cursor.name("a name")?;
    if cursor.eat("<") {
        variable.count = Some(count(cursor)?);
        cursor.expect(">")?;
        return Ok(variable);
    }
    while cursor.eat("[") {
        variable.dimensions.push(if cursor.at("]") { None } else { Some(count(cursor)?) });
        cursor.expect("]")?;
    }
    Ok(variable)
}

fn initializer(cursor: &mut Cursor) -> Parsed<Initializer> {
    match (cursor.next.token, cursor.second.text) {
        _ if cursor.eat("{") => cursor.list("}", initializer).map(Initializer::List),
        (Token::Integer, "(") => masked(cursor),
        (Token::Name, "=") => texture_field(cursor),
        (Token::Name, _) if !cursor.at("WARP_SZ") => address(cursor),
        _ => literal(cursor).map(Initializer::Number),
    }
}

fn address(cursor: &mut Cursor) -> Parsed<Initializer> {
    let generic = cursor.second.text == "(" && cursor.eat("generic") && cursor.eat("(");
    let name = cursor.name("a variable")?;
    if generic {
        cursor.expect(")")?;
    }
    let offset = if cursor.eat("+") { integer(cursor)? } else { 0 };
    Ok(Initializer::Address { name, offset, generic, byte: None })
}

/// `0xFF00(value)`: one byte of a number or of an address.
fn masked(cursor: &mut Cursor) -> Parsed<Initializer> {
    let line = cursor.next.line;
    let mask: u64 = count(cursor)?;
    cursor.expect("(")?;
    let value = cursor.nested(initializer)?;
    cursor.expect(")")?;
    match ((0..8).find(|byte| mask == 0xff << (8 * byte)), value) {
        (Some(byte), Initializer::Number(Literal::Int(value))) => {
            Ok(Initializer::Number(Literal::Int((value >> (8 * byte)) & 0xff)))
        }
        (byte @ Some(_), Initializer::Address { name, offset, generic, byte: None }) => {
            Ok(Initializer::Address { name, offset, generic, byte })
        }
        _ => {
            Err(cursor.error(line, "a mask picks one byte of an integer or an address", "Write it as `0xFF00(name)`."))
        }
    }
}

/// `filter_mode = nearest` in a texture's initializer. Nothing here runs textures, so the setting is dropped.
fn texture_field(cursor: &mut Cursor) -> Parsed<Initializer> {
    cursor.advance();
    cursor.advance();
    if cursor.take(Token::Name).is_none() {
        integer(cursor)?;
    }
    Ok(Initializer::List(Vec::new()))
}
