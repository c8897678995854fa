//! A PTX module as it was written. Names are not resolved, and modifiers not interpreted.
//!
//! Dotted words, such as types, state spaces and modifiers, are kept without their dot.

use crate::base::Source;
use std::{collections::BTreeMap, ops::Range, sync::Arc};

#[derive(Debug)]
pub struct Module {
    pub source: Arc<Source>,
    pub version: (u32, u32),
    pub version_line: u32,
    /// The words of `.target`, such as `sm_80` and `debug`.
    pub targets: Vec<String>,
    pub target_line: u32,
    pub address_size: u32,
    pub variables: Vec<Variable>,
    /// Declarations and definitions, in the file's order.
    pub functions: Vec<Function>,
    /// The `.file` table.
    pub files: BTreeMap<u32, String>,
    pub aliases: Vec<Alias>,
}

impl Module {
    pub fn all_instructions(&self) -> Vec<&Instruction> {
        self.functions.iter().flat_map(Function::instructions).collect()
    }
}

impl Function {
    /// In order, with each scope opened.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        let mut pending: Vec<&Statement> = self.body.iter().flatten().rev().collect();
        std::iter::from_fn(move || {
            loop {
                match pending.pop()? {
                    Statement::Scope(inner) => pending.extend(inner.iter().rev()),
                    statement => return Some(statement),
                }
            }
        })
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.statements().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            _ => None,
        })
    }
}

/// `.alias name, target;`.
#[derive(Debug)]
pub struct Alias {
    pub name: String,
    pub target: String,
    pub line: u32,
}

/// A register, a parameter or a variable in memory.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// `reg`, `param`, `local`, `shared`, `global` or `const`.
    pub space: String,
    pub ty: String,
    /// 1, or the width of a `.v2` or `.v4`.
    pub vector: u32,
    pub align: Option<u64>,
    /// Array extents, outermost first; `None` for `[]`.
    pub dimensions: Vec<Option<u64>>,
    /// `%r<8>` declares `%r0` to `%r7`.
    pub count: Option<u32>,
    pub is_extern: bool,
    pub initializer: Option<Initializer>,
    pub line: u32,
}

#[derive(Clone, Debug)]
pub enum Initializer {
    List(Vec<Initializer>),
    Number(Literal),
    /// `name + offset` or `generic(name) + offset`; `byte` is the byte that a mask such as `0xFF00(…)` picks.
    Address {
        name: String,
        offset: i64,
        generic: bool,
        byte: Option<u32>,
    },
}

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub is_entry: bool,
    pub is_extern: bool,
    pub returns: Vec<Variable>,
    pub params: Vec<Variable>,
    /// Such as `maxntid` or `reqntid`, with their numbers.
    pub directives: Vec<(String, Vec<u64>)>,
    /// `None` for a declaration.
    pub body: Option<Vec<Statement>>,
    /// The signature of each [`Statement::Prototype`] in the body, under the same name and line.
    pub prototypes: Vec<Function>,
    /// Its bytes in the text that was parsed, up to whatever comes next.
    pub span: Range<usize>,
    pub line: u32,
}

#[derive(Debug)]
pub enum Statement {
    Declare(Variable),
    Label {
        name: String,
        line: u32,
    },
    /// `name: .branchtargets …` or `name: .calltargets …`.
    Targets {
        name: String,
        targets: Vec<String>,
        line: u32,
    },
    /// `name: .callprototype …`.
    Prototype {
        name: String,
        line: u32,
    },
    /// `{ … }`, whose names end with it.
    Scope(Vec<Statement>),
    Instruction(Instruction),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    /// The predicate after `@`, and whether it is negated.
    pub guard: Option<(String, bool)>,
    /// The first word: `ld`.
    pub opcode: String,
    /// The others, in order: `global`, `L2::128B`, `f32`.
    pub modifiers: Vec<String>,
    pub operands: Vec<Operand>,
    pub line: u32,
    /// The `.loc` in force, and then each place that it was inlined at, outermost last.
    pub origins: Arc<[Origin]>,
}

impl Instruction {
    /// The opcode with its modifiers: `ld.global.f32`.
    pub fn spelling(&self) -> String {
        [std::slice::from_ref(&self.opcode), &self.modifiers].concat().join(".")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    Int(i64),
    /// `0f…`, as its bits.
    Single(u32),
    /// `0d…` or a decimal, as its bits.
    Double(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A register, variable, label or function, with any suffix: `%tid.x`. `_` is the sink.
    /// The negated operands of `vmad` keep their `-`.
    Name(String),
    /// `!p`.
    Not(String),
    /// `name + 4`, outside brackets.
    Offset(String, i64),
    /// `name[3]`.
    Indexed(String, Box<Operand>),
    /// A constant expression, already evaluated.
    Number(Literal),
    /// `[base + offset]`, `[base]` or `[offset]`.
    Address { base: Option<String>, offset: i64 },
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `a | b`.
    Pair(Box<Operand>, Box<Operand>),
    /// `(a, b)` in a call, or the several things between the brackets of a texture access.
    List(Vec<Operand>),
}

impl Operand {
    pub fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }
}
