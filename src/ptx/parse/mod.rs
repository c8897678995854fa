//! Reads PTX text into a [`Module`]. It knows the grammar only: what the words mean is left to the validator.

mod constant;
mod declaration;
mod function;
mod instruction;
mod tokens;

use super::syntax::{Alias, Function, Header, Module, TextLayout};
use crate::{base::Source, finding::Finding};
use constant::count;
use std::sync::Arc;
use tokens::{Cursor, Parsed, Token};

/// Stops at the first syntax error.
pub fn parse(source: &Arc<Source>) -> Result<Module, Finding> {
    let cursor = &mut Cursor::new(source);
    let mut module = header(cursor, source)?;
    while cursor.next.token != Token::End {
        item(cursor, &mut module)?;
    }
    Ok(module)
}

fn header(cursor: &mut Cursor, source: &Arc<Source>) -> Parsed<Module> {
    let version_line = cursor.next.line;
    if !cursor.eat(".version") {
        let fix = "Begin the file with `.version 8.0`, `.target sm_80` and `.address_size 64`.";
        return Err(cursor.error(version_line, "PTX must start with `.version`", fix));
    }
    let numbers = cursor.next.text.split_once('.');
    let version = numbers.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    let version = version.ok_or_else(|| cursor.expected("a version, such as `8.0`"))?;
    let version_span = cursor.span(|cursor| Ok(cursor.advance()))?;

    let target_line = cursor.next.line;
    if !cursor.at(".target") {
        let fix = "Add a line such as `.target sm_80`.";
        return Err(cursor.error(target_line, "`.target` must follow `.version`", fix));
    }
    let mut targets = Vec::new();
    while cursor.eat(".target") {
        targets.extend(cursor.separated(|cursor| cursor.name("a target, such as `sm_80`"))?);
    }
    let address_size = if cursor.eat(".address_size") { count(cursor)? } else { 64 };
    let layout = TextLayout { version: version_span, end_of_header: cursor.previous_end, dropped: Vec::new() };
    let header = Header { version, version_line, targets, target_line, address_size };
    let (variables, functions, files, aliases) = Default::default();
    Ok(Module { source: source.clone(), layout, header, variables, functions, files, aliases })
}

fn item(cursor: &mut Cursor, module: &mut Module) -> Parsed<()> {
    let line = cursor.next.line;
    if cursor.eat(".file") {
        return file(cursor, module);
    } else if cursor.eat(".section") {
        return section(cursor);
    } else if cursor.eat(".pragma") {
        return function::pragma(cursor);
    } else if cursor.eat(".alias") {
        let name = cursor.name("the alias")?;
        cursor.expect(",")?;
        module.aliases.push(Alias { name, target: cursor.name("a function")?, line });
        return cursor.expect(";");
    }
    let (start, is_extern) = (cursor.next.offset, declaration::linkage(cursor));
    match cursor.next.text {
        ".entry" | ".func" => {
            let function = function::function(cursor, is_extern)?;
            module.functions.push(Function { span: start..cursor.next.offset, ..function });
        }
        _ if declaration::is_next(cursor) => {
            module.variables.extend(declaration::variables(cursor, is_extern)?);
        }
        _ => return Err(cursor.expected("`.entry`, `.func` or a variable")),
    }
    Ok(())
}

fn file(cursor: &mut Cursor, module: &mut Module) -> Parsed<()> {
    let line = cursor.next.line;
    let number = count(cursor)?;
    let quoted = cursor.take(Token::Text).ok_or_else(|| cursor.expected("a quoted path"))?;
    let mut path = unquoted(quoted);
    // LLVM can give the folder and the name apart.
    if let Some(name) = cursor.take(Token::Text) {
        path = format!("{path}/{}", unquoted(name));
    }
    if module.files.insert(number, path).is_some() {
        let message = format!("there is already a file {number}");
        return Err(cursor.error(line, message, "Give each `.file` its own number."));
    }
    // The time stamp and the size.
    while cursor.eat(",") {
        count::<u64>(cursor)?;
    }
    Ok(())
}

/// PTX is ASCII, so compilers write the other bytes of a path in octal, and double its backslashes.
fn unquoted(quoted: &str) -> String {
    let mut rest = quoted.trim_matches('"').as_bytes();
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let (byte, tail) = match rest {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', tail @ ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, tail)
            }
            [b'\\', byte @ b'\\', tail @ ..] | [byte, tail @ ..] => (*byte, tail),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = tail;
    }
}

/// Skips a section of DWARF data: `.loc` and `.file` already say all that a report needs.
fn section(cursor: &mut Cursor) -> Parsed<()> {
    if cursor.dotted().is_none() {
        cursor.name("the section's name")?;
    }
    cursor.expect("{")?;
    while !cursor.eat("}") {
        if matches!(cursor.next.token, Token::End | Token::Unreadable) {
            return Err(cursor.expected("`}`"));
        }
        cursor.advance();
    }
    Ok(())
}
