//! Writes a module's text again with changes, and leaves every line at its number.

use super::{
    Instruction, Module, Operand,
    isa::{Modifier, Opcode, Version},
    module::Reference,
    syntax::Span,
};
use itertools::Itertools;

/// An instruction to be written. Its operands are text, so that it can name a register that is declared with it.
#[derive(Clone, derive_more::Display)]
#[display("{guard}{} {};", self.spelling(), operands.join(", "))]
pub struct Draft {
    guard: String,
    pub opcode: Opcode,
    pub modifiers: Vec<Modifier>,
    pub operands: Vec<String>,
}

impl Module {
    /// Without the functions that were dropped.
    pub fn text(&self) -> String {
        self.edited([])
    }

    /// The text, with each of the spans replaced. They must not overlap.
    pub fn edited(&self, changes: impl IntoIterator<Item = (Span, String)>) -> String {
        let mut changes =
            Vec::from_iter(self.layout.dropped.iter().map(|span| (span.clone(), String::new())).chain(changes));
        changes.sort_by_key(|(span, _)| span.start);
        let (old, mut new, mut cursor) = (&self.source.text, String::new(), 0);
        for (span, replacement) in changes {
            new.extend([&old[cursor..span.start], &replacement]);
            new.extend(old[span.clone()].matches('\n'));
            cursor = span.end;
        }
        new + &old[cursor..]
    }

    pub fn with_version(&self, (major, minor): Version) -> String {
        self.edited([(self.layout.version.clone(), format!("{major}.{minor}"))])
    }

    pub fn draft(&self, instruction: &Instruction) -> Draft {
        let guard =
            instruction.guard.as_ref().map(|it| (if it.is_negated { "!" } else { "" }, self.name(&it.predicate)));
        Draft {
            guard: guard.map(|(not, name)| format!("@{not}{name} ")).unwrap_or_default(),
            opcode: instruction.opcode,
            modifiers: instruction.modifiers.to_vec(),
            operands: instruction.operands.iter().map(|operand| self.print(operand)).collect(),
        }
    }

    pub fn name(&self, reference: &Reference) -> &str {
        &self.source.text[reference.span.clone()]
    }

    fn print(&self, operand: &Operand) -> String {
        let list = |items: &[Operand]| items.iter().map(|item| self.print(item)).join(", ");
        match operand {
            Operand::Name(name) => self.name(name).into(),
            Operand::Not(name) => format!("!{}", self.name(name)),
            Operand::Offset(name, offset) => format!("{}+{offset}", self.name(name)),
            Operand::Indexed(name, index) => format!("{}[{}]", self.name(name), self.print(index)),
            Operand::Number(literal) => literal.to_string(),
            Operand::Address { base: Some(base), offset } => format!("[{}+{offset}]", self.name(base)),
            Operand::Address { base: None, offset } => format!("[{offset}]"),
            Operand::Vector(items) => format!("{{{}}}", list(items)),
            Operand::Pair(first, second) => format!("{}|{}", self.print(first), self.print(second)),
            Operand::List(items) => format!("({})", list(items)),
        }
    }
}

impl Draft {
    pub fn spelling(&self) -> String {
        self.modifiers.iter().fold(self.opcode.to_string(), |words, modifier| format!("{words}.{modifier}"))
    }

    /// The same guard and operands under other words.
    pub fn spelled(&self, opcode: Opcode, modifiers: impl IntoIterator<Item = Modifier>) -> Self {
        Self { opcode, modifiers: modifiers.into_iter().collect(), ..self.clone() }
    }

    pub fn with_operands<'a>(&self, operands: impl IntoIterator<Item = &'a str>) -> Self {
        Self { operands: operands.into_iter().map(String::from).collect(), ..self.clone() }
    }
}
