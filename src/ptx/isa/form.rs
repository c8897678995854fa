//! The table of instruction forms: its notation, and how modifiers are matched against it.
//!
//! A row reads `opcodes  modifiers : operands  @gate`, and `$name = a|b` names a choice for any row.
//! A heading such as `[load]` gives the [`Effect`] of the rows below it.
//!
//! | modifier | meaning |
//! |---|---|
//! | `a\|b` | one of these; with `?` at the end, one or none |
//! | `a@7.8/90` | from PTX 7.8 and sm_90 on; see [`Gate`] |
//! | `a!b`, `a=b` | no modifier, but a condition: never both; both or neither |
//! | `*` | any other modifiers, unchecked |
//!
//! As in `ptxas`, only types, layouts and state spaces must keep their order. [`Rule`] explains the operands.
//! Where `ptxas` takes more than the ISA describes, such as `any` for an address, so does the table.
//! An opcode's rows are compiled when it is first met, so a kernel pays only for what it uses.

use super::{
    Effect, Gate, Modifier, Opcode,
    rule::{Rule, Shape},
};
use rustc_hash::FxHashMap;
use std::sync::{LazyLock, OnceLock};

const CHAPTERS: [&str; 5] = [
    include_str!("table/arithmetic.txt"),
    include_str!("table/conversion.txt"),
    include_str!("table/memory.txt"),
    include_str!("table/control.txt"),
    include_str!("table/matrix.txt"),
];

/// Modifiers that `ptxas` lets an instruction have twice.
const REPEATABLE: [&str; 9] = ["sync", "uni", "cc", "sat", "satfinite", "relu", "approx", "NaN", "shiftamt"];

/// A set of one opcode's modifiers, a bit for each.
pub type Words = u128;

#[derive(Default)]
struct Table {
    choices: FxHashMap<&'static str, &'static str>,
    opcodes: FxHashMap<&'static str, (Vec<Row>, OnceLock<Forms>)>,
}

type Row = (Effect, &'static str);

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let (mut table, mut effect) = (Table::default(), Effect::Other);
    for line in CHAPTERS.iter().flat_map(|chapter| chapter.lines()).filter(|line| !line.starts_with('#')) {
        match line.split_once(' ') {
            Some((name, choice)) if name.starts_with('$') => {
                table.choices.insert(name, choice.trim_start_matches([' ', '=']));
            }
            Some((opcodes, row)) => {
                opcodes.split(',').for_each(|opcode| table.opcodes.entry(opcode).or_default().0.push((effect, row)));
            }
            None => effect = heading(line).unwrap_or(effect),
        }
    }
    table
});

fn heading(line: &str) -> Option<Effect> {
    let name = line.strip_prefix('[')?.strip_suffix(']')?;
    name.parse().map(Effect::Compute).or_else(|_| name.parse()).ok()
}

pub fn opcodes() -> impl Iterator<Item = &'static str> {
    TABLE.opcodes.keys().copied()
}

/// Whether any row has the word, for whichever opcode.
pub fn is_known_word(word: &str) -> bool {
    word.parse::<Modifier>().is_ok() || word.parse::<Opcode>().is_ok()
}

/// The N and K of a `wgmma` shape. The table writes the 32 shapes of one K as `m64nNk16`.
pub fn warpgroup_shape(word: &str) -> Option<(usize, &str)> {
    let (columns, depth) = word.strip_prefix("m64n")?.split_once('k')?;
    columns.parse().ok().filter(|columns| columns % 8 == 0 && (8..=256).contains(columns)).zip(Some(depth))
}

/// One modifier, as an opcode knows it.
#[derive(Clone, Copy, Default)]
pub struct Word {
    /// 0 for a modifier that no row names.
    pub bit: Words,
    pub modifier: Modifier,
    /// Words of the same sequence must come in the row's order.
    sequence: Option<u8>,
    repeatable: bool,
}

/// The rows of one opcode.
#[derive(Default)]
pub struct Forms {
    pub opcode: Opcode,
    pub forms: Vec<Form>,
    /// In the table's order, which puts the usual choice first.
    pub vocabulary: Vec<&'static str>,
    words: FxHashMap<&'static str, Word>,
}

#[derive(Default)]
pub struct Form {
    pub effect: Effect,
    slots: Vec<Slot>,
    named: Words,
    apart: Vec<(Words, Words)>,
    together: Vec<(Words, Words)>,
    takes_any_modifier: bool,
    pub gate: Gate,
    pub gated_words: Vec<(Words, &'static str, Gate)>,
    pub rules: Vec<Rule>,
}

struct Slot {
    choices: Words,
    optional: bool,
}

impl Forms {
    pub fn of(name: &str) -> Option<&'static Self> {
        let (rows, compiled) = TABLE.opcodes.get(name)?;
        Some(compiled.get_or_init(|| {
            let mut all = Self { opcode: name.parse().unwrap_or_default(), ..Self::default() };
            all.forms = rows.iter().filter_map(|&row| all.compile(row)).collect();
            all
        }))
    }

    pub fn word(&self, modifier: &str) -> Word {
        let general = || self.words.get(format!("m64nNk{}", warpgroup_shape(modifier)?.1).as_str());
        self.words.get(modifier).or_else(general).copied().unwrap_or_default()
    }

    fn compile(&mut self, (effect, row): Row) -> Option<Form> {
        let (modifiers, rest) = row.split_once(" :")?;
        let (operands, gate) = rest.split_once('@').map_or((rest, Some(Gate::Open)), |it| (it.0, Gate::parse(it.1)));
        let mut form = Form { effect, gate: gate?, ..Form::default() };
        for slot in modifiers.split_ascii_whitespace() {
            if slot == "*" {
                form.takes_any_modifier = true;
            } else if let Some((left, right)) = slot.split_once(['!', '=']) {
                let pair = (self.choice(left, &mut Vec::new())?, self.choice(right, &mut Vec::new())?);
                if slot.contains('!') { form.apart.push(pair) } else { form.together.push(pair) }
            } else {
                let choices = self.choice(slot.trim_end_matches('?'), &mut form.gated_words)?;
                form.named |= choices;
                form.slots.push(Slot { choices, optional: slot.ends_with('?') });
            }
        }
        for operand in operands.split(',').map(str::trim).filter(|operand| !operand.is_empty()) {
            form.rules.push(match operand.split_once(" if ") {
                Some((operand, condition)) => Rule::parse(operand, Some(self.choice(condition, &mut Vec::new())?))?,
                None => Rule::parse(operand, None)?,
            });
        }
        Some(form)
    }

    fn choice(&mut self, text: &'static str, gated: &mut Vec<(Words, &'static str, Gate)>) -> Option<Words> {
        let mut words = 0;
        for alternative in text.split('|') {
            words |= if alternative.starts_with('$') {
                self.choice(TABLE.choices.get(alternative)?, gated)?
            } else if let Some((name, gate)) = alternative.split_once('@') {
                let bit = self.learn(name)?;
                gated.push((bit, name, Gate::parse(gate)?));
                bit
            } else {
                self.learn(alternative)?
            };
        }
        Some(words)
    }

    fn learn(&mut self, name: &'static str) -> Option<Words> {
        if let Some(word) = self.words.get(name) {
            return Some(word.bit);
        }
        let bit = Words::checked_shl(1, self.vocabulary.len() as u32)?;
        let modifier: Modifier = name.parse().ok()?;
        let sequences =
            [modifier.ty().is_some(), matches!(modifier, Modifier::Row | Modifier::Col), modifier.space().is_some()];
        let sequence = sequences.iter().position(|&member| member).map(|index| index as u8);
        self.words.insert(name, Word { bit, modifier, sequence, repeatable: REPEATABLE.contains(&name) });
        self.vocabulary.push(name);
        Some(bit)
    }
}

impl Form {
    /// Whether the row leaves some modifiers or the number of operands unchecked.
    pub fn is_open(&self) -> bool {
        self.takes_any_modifier || self.rules.last().is_some_and(|rule| rule.shape == Shape::Rest)
    }

    pub fn matches(&self, words: &[Word]) -> bool {
        if !self.takes_any_modifier && words.iter().any(|word| word.bit & self.named == 0) {
            return false;
        }
        let (mut filled, mut seen, mut reached) = (0u32, 0, [0; 3]);
        for word in words {
            let first = word.sequence.map_or(0, |sequence| reached[sequence as usize]);
            let is_free = |&index: &usize| filled >> index & 1 == 0 && self.slots[index].choices & word.bit != 0;
            match (first..self.slots.len()).find(is_free) {
                Some(index) => {
                    filled |= 1 << index;
                    if let Some(sequence) = word.sequence {
                        reached[sequence as usize] = index;
                    }
                }
                None if self.takes_any_modifier || word.repeatable && seen & word.bit != 0 => {}
                None => return false,
            }
            seen |= word.bit;
        }
        self.slots.iter().enumerate().all(|(index, slot)| slot.optional || filled >> index & 1 == 1)
            && self.apart.iter().all(|(left, right)| seen & left == 0 || seen & right == 0)
            && self.together.iter().all(|(left, right)| (seen & left == 0) == (seen & right == 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_compiles() {
        for (name, (rows, _)) in &TABLE.opcodes {
            let mut opcode = Forms::default();
            for &row in rows {
                assert!(opcode.compile(row).is_some(), "{name} {row:?}");
            }
        }
    }

    #[test]
    fn every_heading_is_an_effect_and_every_chapter_has_one_before_its_rows() {
        for chapter in CHAPTERS {
            let mut lines = chapter.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', '$'])).peekable();
            assert!(lines.peek().unwrap().starts_with('['));
            lines.filter(|line| line.starts_with('[')).for_each(|line| assert!(heading(line).is_some(), "{line}"));
        }
    }
}
