//! A PTX module as it was written. Its names are not resolved, and its instructions are only words.

use super::isa::{Directive, StateSpace, Type, Version};
use crate::base::Source;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::{collections::BTreeMap, ops::Range, sync::Arc};

/// Bytes of the module's text.
pub type Span = Range<usize>;

#[derive(Debug)]
pub struct Module {
    pub source: Arc<Source>,
    pub layout: TextLayout,
    pub header: Header,
    pub variables: Vec<Variable>,
    /// Declarations and definitions, in the file's order.
    pub functions: Vec<Function>,
    /// The `.file` table.
    pub files: BTreeMap<u32, String>,
    pub aliases: Vec<Alias>,
}

#[derive(Debug)]
pub struct Header {
    pub version: Version,
    pub version_line: u32,
    /// The words of `.target`, such as `sm_80` and `debug`.
    pub targets: Vec<String>,
    pub target_line: u32,
    pub address_size: u32,
}

/// The parts of the text that an edit of the module needs to find.
#[derive(Clone, Debug)]
pub struct TextLayout {
    pub version: Span,
    /// Where a declaration can go that every function sees.
    pub end_of_header: usize,
    /// Functions that are no longer part of the module.
    pub dropped: Vec<Span>,
}

impl Module {
    pub fn text(&self, span: &Span) -> &str {
        &self.source.text[span.clone()]
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.functions.iter().flat_map(Function::statements).filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            _ => None,
        })
    }

    /// The opcode with its modifiers: `ld.global.f32`.
    pub fn spelling(&self, instruction: &Instruction) -> String {
        instruction.words.iter().map(|word| self.text(word)).join(".")
    }

    /// Drops the functions that `entry` cannot reach, so that they cost it nothing.
    pub fn keep_only(&mut self, entry: &str) {
        let reached: FxHashSet<String> = self.reached_from(entry).into_iter().map(String::from).collect();
        let dropped = Vec::from_iter(self.functions.extract_if(.., |function| !reached.contains(&function.name)));
        // Debug sections refer to every function, so there the text must stay whole.
        if !self.header.targets.iter().any(|target| target == "debug") {
            self.layout.dropped = dropped.into_iter().map(|function| function.span).collect();
        }
    }

    /// A function whose address is in a variable counts as reached.
    fn reached_from<'m>(&'m self, entry: &'m str) -> FxHashSet<&'m str> {
        let mut pending = vec![entry];
        pending.extend(self.aliases.iter().flat_map(|alias| [alias.name.as_str(), &alias.target]));
        let mut initializers: Vec<&Initializer> = self.variables.iter().flat_map(|it| &it.initializer).collect();
        let mut reached = FxHashSet::default();
        let bodies: FxHashMap<&str, &Function> =
            self.functions.iter().filter(|it| it.body.is_some()).map(|it| (it.name.as_str(), it)).collect();
        loop {
            match initializers.pop() {
                Some(Initializer::List(items)) => initializers.extend(items),
                Some(Initializer::Address { name, .. }) => pending.push(name),
                Some(Initializer::Number(_)) => {}
                None => {
                    let Some(name) = pending.pop() else { return reached };
                    let function = bodies.get(name).filter(|_| !reached.contains(name));
                    reached.insert(name);
                    for statement in function.into_iter().flat_map(|function| function.statements()) {
                        match statement {
                            Statement::Declare(variable) => initializers.extend(&variable.initializer),
                            Statement::Targets { targets, .. } => pending.extend(targets.iter().map(String::as_str)),
                            Statement::Instruction(it) => {
                                pending.extend(it.operands.iter().filter_map(Operand::name).map(|name| self.text(name)))
                            }
                            _ => {}
                        }
                    }
                }
            }
        }
    }
}

impl Function {
    /// In order, with each scope opened.
    fn statements(&self) -> impl Iterator<Item = &Statement> {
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
pub struct Declaration {
    pub name: String,
    pub space: StateSpace,
    pub ty: Type,
    /// 1, or the width of a `.v2` or `.v4`.
    pub vector: u32,
    pub align: Option<u64>,
    /// Array extents, outermost first; `None` for a `[]` that no initializer fills.
    pub dimensions: Vec<Option<u64>>,
    /// `%r<8>` declares `%r0` to `%r7`.
    pub count: Option<u32>,
    pub is_extern: bool,
    pub line: u32,
}

impl Declaration {
    /// Of the variable, or of each that a `count` declares.
    pub fn bytes(&self) -> u64 {
        let element = self.ty.size() as u64 * u64::from(self.vector);
        self.dimensions.iter().fold(element, |size, extent| size.saturating_mul(extent.unwrap_or(0)))
    }
}

#[derive(Debug, derive_more::Deref)]
pub struct Variable {
    #[deref]
    pub declaration: Declaration,
    pub initializer: Option<Initializer>,
}

#[derive(Clone, Debug)]
pub enum Initializer {
    /// `{a, b}`.
    List(Vec<Initializer>),
    /// A constant expression, already evaluated.
    Number(Literal),
    /// `name + offset` or `generic(name) + offset`; `byte` is the byte that a mask such as `0xFF00(…)` picks.
    Address { name: String, offset: i64, byte: Option<u32> },
}

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub is_entry: bool,
    pub is_extern: bool,
    pub returns: Vec<Variable>,
    pub params: Vec<Variable>,
    pub directives: Vec<(Directive, Vec<u64>)>,
    /// `None` for a declaration.
    pub body: Option<Vec<Statement>>,
    /// Its bytes in the text that was parsed, up to whatever comes next.
    pub span: Span,
    pub line: u32,
}

#[derive(Debug)]
pub enum Statement {
    /// `.reg .b32 %r<4>;` and the like.
    Declare(Variable),
    /// `name:`.
    Label { name: String, line: u32 },
    /// `name: .branchtargets …` or `name: .calltargets …`.
    Targets { name: String, targets: Vec<String>, line: u32 },
    /// `name: .callprototype …`.
    Prototype(Function),
    /// `{ … }`, whose names end with it.
    Scope(Vec<Statement>),
    /// `add.u32 a, b, c;`.
    Instruction(Instruction),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub guard: Option<Guard<Span>>,
    /// The opcode and then its modifiers, without their dots.
    pub words: SmallVec<[Span; 4]>,
    pub operands: Vec<Operand<Span>>,
    /// From its guard to its semicolon.
    pub span: Span,
    pub line: u32,
    /// The `.loc` in force, and then each place that it was inlined at, outermost last.
    pub origins: Arc<[Origin]>,
}

/// `@p` or `@!p`.
#[derive(Clone, Copy, Debug)]
pub struct Guard<Name> {
    pub predicate: Name,
    pub is_negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub enum Literal {
    Int(i64),
    /// `0f…`, as its bits.
    #[display("0f{_0:08X}")]
    Single(u32),
    /// `0d…` or a decimal, as its bits.
    #[display("0d{_0:016X}")]
    Double(u64),
}

/// A `Name` is a span here, and a resolved reference in the typed module.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand<Name> {
    /// A register, variable, label or function, with any suffix: `%tid.x`. `_` is the sink.
    /// The negated operands of `vmad` keep their `-`.
    Name(Name),
    /// `!p`.
    Not(Name),
    /// `name + 4`, outside brackets.
    Offset(Name, i64),
    /// `name[3]`.
    Indexed(Name, Box<Self>),
    /// A constant expression, already evaluated.
    Number(Literal),
    /// `[base + offset]`, `[base]` or `[offset]`.
    Address { base: Option<Name>, offset: i64 },
    /// `{a, b}`.
    Vector(Vec<Self>),
    /// `a | b`.
    Pair(Box<Self>, Box<Self>),
    /// `(a, b)` in a call, or the several things between the brackets of a texture access.
    List(Vec<Self>),
}

impl<Name> Operand<Name> {
    pub fn name(&self) -> Option<&Name> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    /// The name that it is, adds to, or takes as the base of an address.
    pub fn base(&self) -> Option<&Name> {
        match self {
            Self::Name(name) | Self::Offset(name, _) | Self::Address { base: Some(name), .. } => Some(name),
            _ => None,
        }
    }

    pub fn try_map<New, E>(&self, map: &impl Fn(&Name) -> Result<New, E>) -> Result<Operand<New>, E> {
        let all = |items: &[Self]| items.iter().map(|item| item.try_map(map)).collect::<Result<_, E>>();
        Ok(match self {
            Self::Name(name) => Operand::Name(map(name)?),
            Self::Not(name) => Operand::Not(map(name)?),
            Self::Offset(name, offset) => Operand::Offset(map(name)?, *offset),
            Self::Indexed(name, index) => Operand::Indexed(map(name)?, index.try_map(map)?.into()),
            Self::Number(literal) => Operand::Number(*literal),
            Self::Address { base, offset } => {
                Operand::Address { base: base.as_ref().map(map).transpose()?, offset: *offset }
            }
            Self::Vector(items) => Operand::Vector(all(items)?),
            Self::Pair(first, second) => Operand::Pair(first.try_map(map)?.into(), second.try_map(map)?.into()),
            Self::List(items) => Operand::List(all(items)?),
        })
    }
}
