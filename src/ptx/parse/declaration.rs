//! Declarations of registers, parameters and variables, and their initializers.

use super::{
    constant::{count, integer, literal},
    tokens::{Cursor, Parsed, Token},
};
use crate::ptx::{
    isa::{StateSpace, Type},
    syntax::{Declaration, Initializer, Literal, Variable},
};

/// Whether a variable's declaration comes next, after its linkage.
pub fn is_next(cursor: &Cursor) -> bool {
    cursor.keyword::<StateSpace>().is_some() || cursor.at(".align")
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
    let shared = Declaration { is_extern, ..qualifiers(cursor)? };
    let variables = cursor.separated(|cursor| {
        let mut declaration = declarator(cursor, shared.clone())?;
        let initializer = cursor.eat("=").then(|| initializer(cursor)).transpose()?;
        if let (Some(extent @ (None | Some(0))), Some(Initializer::List(items))) =
            (declaration.dimensions.first_mut(), &initializer)
        {
            *extent = Some(items.len() as u64);
        }
        Ok(Variable { declaration, initializer })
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
        Ok(Variable { declaration: declarator(cursor, variable)?, initializer: None })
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
fn qualifiers(cursor: &mut Cursor) -> Parsed<Declaration> {
    let (mut align, mut vector) = (cursor.eat(".align").then(|| count(cursor)).transpose()?, 1);
    let space = cursor.keyword().ok_or_else(|| cursor.expected("a state space, such as `.param` or `.global`"))?;
    cursor.advance();
    let ty: Type = loop {
        while attribute(cursor)? {}
        let line = cursor.next.line;
        match cursor.dotted().ok_or_else(|| cursor.expected("a type, such as `.b32`"))? {
            "align" => align = align.max(Some(count(cursor)?)),
            "v2" => vector = 2,
            "v4" => vector = 4,
            word => {
                break word.parse().map_err(|_| {
                    cursor.error(line, format!("`.{word}` is not a type"), "Use one such as `.b32`, `.u64` or `.f32`.")
                })?;
            }
        }
    };
    if space == StateSpace::Param {
        // These describe what a pointer points to, not the parameter that holds it.
        if cursor.eat(".ptr") && cursor.keyword::<StateSpace>().is_some() {
            cursor.advance();
        }
        if cursor.eat(".align") {
            count::<u64>(cursor)?;
        }
    }
    let (name, dimensions, count, is_extern, line) = Default::default();
    Ok(Declaration { name, space, ty, vector, align, dimensions, count, is_extern, line })
}

fn declarator(cursor: &mut Cursor, mut variable: Declaration) -> Parsed<Declaration> {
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
    Ok(Initializer::Address { name, offset, byte: None })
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
        (byte @ Some(_), Initializer::Address { name, offset, byte: None }) => {
            Ok(Initializer::Address { name, offset, byte })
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
