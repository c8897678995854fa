//! Kernels and functions: their signatures, and the statements of their bodies.

use super::{
    constant::count,
    declaration::{attribute, is_linkage, is_next, linkage, parameters, variables},
    instruction::instruction,
    tokens::{Cursor, Lexeme, Parsed, Token},
};
use crate::ptx::{
    isa::Directive,
    syntax::{Function, Origin, Statement},
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A function inlined into itself would otherwise lengthen its chain of origins with every `.loc`.
const INLINING_LIMIT: usize = 64;

/// From `.entry` or `.func` to the end of the body.
pub fn function(cursor: &mut Cursor, is_extern: bool) -> Parsed<Function> {
    let is_entry = cursor.advance().text == ".entry";
    attribute(cursor)?;
    let mut function = Function { is_entry, is_extern, ..signature(cursor)? };
    if cursor.eat("{") {
        function.body = Some(Body::default().block(cursor)?);
    } else if !cursor.eat(";") && cursor.next.token != Token::Dotted {
        return Err(cursor.expected("`{`"));
    }
    Ok(function)
}

pub fn pragma(cursor: &mut Cursor) -> Parsed<()> {
    cursor.separated(|cursor| cursor.take(Token::Text).ok_or_else(|| cursor.expected("a quoted string")))?;
    cursor.expect(";")
}

fn signature(cursor: &mut Cursor) -> Parsed<Function> {
    let returns = parameters(cursor)?;
    let line = cursor.next.line;
    let name = cursor.name("the function's name")?;
    let params = parameters(cursor)?;
    let mut directives = Vec::new();
    loop {
        if cursor.eat(".pragma") {
            pragma(cursor)?;
            continue;
        }
        let Some(directive) = cursor.keyword() else { break };
        cursor.advance();
        let is_bare =
            matches!(directive, Directive::Noreturn | Directive::Explicitcluster | Directive::Blocksareclusters);
        directives.push((directive, if is_bare { Vec::new() } else { cursor.separated(count)? }));
    }
    Ok(Function { name, is_entry: false, is_extern: false, returns, params, directives, body: None, span: 0..0, line })
}

#[derive(Default)]
struct Body {
    origins: Arc<[Origin]>,
    /// The latest chain that began at each place, which is what `inlined_at` refers to.
    chains: FxHashMap<(u32, u32, u32), Arc<[Origin]>>,
    /// Within inline assembly, how many of its instructions have been read.
    asm_instructions: Option<usize>,
}

impl Body {
    /// The statements after a `{`, and its `}`.
    fn block(&mut self, cursor: &mut Cursor) -> Parsed<Vec<Statement>> {
        let mut statements = Vec::new();
        while !cursor.eat("}") {
            let Lexeme { token, text: word, .. } = cursor.next;
            if let Some((before, _)) = cursor.skipped().rsplit_once(" inline asm") {
                self.asm_instructions = before.ends_with("// begin").then_some(0);
            }
            match token {
                Token::End => return Err(cursor.expected("`}`")),
                Token::Name if cursor.second.text == ":" => statements.push(self.labelled(cursor)?),
                Token::Dotted if cursor.eat(".loc") => self.location(cursor)?,
                Token::Dotted if cursor.eat(".target") => drop(cursor.separated(|cursor| cursor.name("a target"))?),
                Token::Dotted if cursor.eat(".pragma") => pragma(cursor)?,
                Token::Dotted if is_next(cursor) || is_linkage(word) => {
                    let is_extern = linkage(cursor);
                    statements.extend(variables(cursor, is_extern)?.into_iter().map(Statement::Declare));
                }
                Token::Symbol if cursor.eat("{") => {
                    statements.push(Statement::Scope(cursor.nested(|cursor| self.block(cursor))?));
                }
                _ => {
                    statements.push(Statement::Instruction(instruction(cursor, self.origins.clone())?));
                    self.asm_instructions = self.asm_instructions.map(|count| count + 1);
                }
            }
        }
        Ok(statements)
    }

    fn labelled(&mut self, cursor: &mut Cursor) -> Parsed<Statement> {
        let line = cursor.next.line;
        let name = cursor.name("a label")?;
        cursor.expect(":")?;
        if cursor.eat(".branchtargets") || cursor.eat(".calltargets") {
            let targets = cursor.separated(target_range)?.concat();
            cursor.expect(";")?;
            Ok(Statement::Targets { name, targets, line })
        } else if cursor.eat(".callprototype") {
            let prototype = Function { name, line, ..signature(cursor)? };
            cursor.expect(";").map(|()| Statement::Prototype(prototype))
        } else {
            Ok(Statement::Label { name, line })
        }
    }

    fn location(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        let place = |cursor: &mut Cursor| -> Parsed<_> { Ok((count(cursor)?, count(cursor)?, count(cursor)?)) };
        let origin = |(file, line, column)| Origin { file, line, column };
        let here = place(cursor)?;
        let mut chain = vec![origin(here)];
        if cursor.eat(",") {
            cursor.expect("function_name")?;
            if cursor.dotted().is_none() {
                cursor.name("a label")?;
            }
            if cursor.eat("+") {
                count::<u64>(cursor)?;
            }
            cursor.expect(",")?;
            cursor.expect("inlined_at")?;
            let caller = place(cursor)?;
            match self.chains.get(&caller) {
                Some(outer) => chain.extend(&outer[outer.len().saturating_sub(INLINING_LIMIT)..]),
                None => chain.push(origin(caller)),
            }
        }
        // LLVM gives each later line of inline assembly the next line of the source, though Triton wrote it for one.
        if self.asm_instructions.is_none_or(|count| count == 0) {
            self.origins = chain.into();
            self.chains.insert(here, self.origins.clone());
        }
        Ok(())
    }
}

/// `label`, or `label<3>` for `label0` to `label2`.
fn target_range(cursor: &mut Cursor) -> Parsed<Vec<String>> {
    let name = cursor.name("a label or a function")?;
    if !cursor.eat("<") {
        return Ok(vec![name]);
    }
    let labels: u16 = count(cursor)?;
    cursor.expect(">")?;
    Ok((0..labels).map(|index| format!("{name}{index}")).collect())
}
